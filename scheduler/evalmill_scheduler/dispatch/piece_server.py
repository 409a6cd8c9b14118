"""Handing large tests to the workers that ask, on a thread, so that the loop never waits."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from pydantic import ValidationError

from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill_scheduler.protocol.broker import REDIS_FAULTS, SOCKET_SECONDS, Broker
from evalmill_scheduler.protocol.pieces import CHUNK_BYTES, CHUNKS, WISH, WISHES, Chunk, Wish

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


@contextmanager
def serving_pieces(broker: Broker, store: TestStore) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_serve, args=(broker, store, stop), name="tests", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()


def _serve(broker: Broker, store: TestStore, stop: threading.Event) -> None:
    # A dead connection looks just like a quiet one, until it is pinged.
    options = broker.client_options | {"health_check_interval": SOCKET_SECONDS}
    while not stop.is_set():
        with suppress(*REDIS_FAULTS), redis.Redis.from_url(broker.url, **options) as client:
            _answer(client, broker, store, stop)
        stop.wait(_POLL_SECONDS)


def _answer(client: Any, broker: Broker, store: TestStore, stop: threading.Event) -> None:
    with client.pubsub(ignore_subscribe_messages=True) as listener:
        listener.subscribe(broker.channel(WISHES))
        while not stop.is_set():
            if message := listener.get_message(timeout=_POLL_SECONDS):
                with suppress(ValidationError):
                    wish = WISH.load(message["data"])
                    chunk = _chunk(store, wish).to_bytes()
                    client.publish(broker.channel(CHUNKS, wish.reply_to), chunk)


def _chunk(store: TestStore, wish: Wish) -> Chunk:
    try:
        with (path := store.path(wish.digest)).open("rb") as file:
            if wish.offset or hashlib.file_digest(file, "sha256").hexdigest() == wish.digest:
                file.seek(wish.offset)
                return Chunk(wish.offset, os.fstat(file.fileno()).st_size, file.read(CHUNK_BYTES))
        # Once it is gone, reading its benchmark writes it again.
        path.unlink()
        why = "they were damaged"
    except (OSError, InputError, ValueError) as error:
        why = str(error)
    log.warning("cannot hand out large tests: %s", why, extra={"cause": "tests_missing"})
    return Chunk(wish.offset, 0)
