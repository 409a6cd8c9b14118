"""Large tests for this worker: from its disk, or else from the scheduler, once."""

import asyncio
import hashlib
import logging
import os
import secrets
from contextlib import suppress
from typing import Any

from evalmill.benchmarks.store import MissingTests, TestStore
from evalmill.concurrency import SingleFlight
from evalmill.errors import InputError
from evalmill.files.cache_folder import cache_folder
from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.protocol.pieces import CHUNKS, WISH, WISHES, Chunk, Wish
from evalmill_workers.link.heartbeats import Heartbeats

log = logging.getLogger(__name__)

KEPT_BYTES = 16 << 30
# Each has one chunk in Redis, and one of the worker's few connections.
_AT_ONCE = 2
_FIRST_PATIENCE_SECONDS, _LONGEST_PATIENCE_SECONDS = 2.0, 60.0
_PAUSE_SECONDS = 0.2


class KeptPieces:
    """The pieces that were fetched. Past `room` bytes, those that were used least lately go."""

    def __init__(self, store: TestStore, room: int = KEPT_BYTES) -> None:
        self._store, self._room = store, room
        self._until_trim = 0

    def read(self, digest: str) -> bytes:
        data = self._store.read(digest)
        with suppress(OSError):
            os.utime(self._store.path(digest))
        return data

    def keep(self, data: bytes) -> None:
        self._until_trim -= len(data)
        if self._until_trim < 0:
            self._until_trim = self._room // 16
            with suppress(OSError):
                self._trim(self._room - self._until_trim - len(data))
        try:
            self._store.put(data)
        except InputError as error:
            log.warning("%s Until then they are fetched for each program.", error)

    def _trim(self, room: int) -> None:
        files = [(path.stat(), path) for path in self._store.folder.iterdir()]
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            if (room := room - status.st_size) < 0:
                path.unlink(missing_ok=True)


class Pieces:
    """`read` waits out a Redis or a scheduler that is away, and raises only `MissingTests`."""

    def __init__(self, redis: Any, broker: Broker, heartbeats: Heartbeats) -> None:
        self._redis, self._broker, self._heartbeats = redis, broker, heartbeats
        # Under `evalmill run` the scheduler has put them all here.
        self._own = TestStore()
        self._kept = KeptPieces(TestStore(cache_folder() / "fetched-tests"))
        self._reading = SingleFlight[bytes]()
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def read(self, digest: str) -> bytes:
        return await self._reading.run(digest, lambda: self._read(digest))

    async def _read(self, digest: str) -> bytes:
        for read in (self._own.read, self._kept.read):
            with suppress(MissingTests):
                return await asyncio.to_thread(read, digest)
        async with self._turns:
            data = await self._fetch(digest)
        if await asyncio.to_thread(_sha256, data) != digest:
            raise MissingTests(f"The large tests {digest[:12]} were damaged on their way.")
        await asyncio.to_thread(self._kept.keep, data)
        return data

    async def _fetch(self, digest: str) -> bytes:
        data, patience = bytearray(), _FIRST_PATIENCE_SECONDS
        while True:
            await self._heartbeats.confirmed()
            try:
                await self._fetch_rest(digest, data, patience)
                return bytes(data)
            except TimeoutError:
                # Asking a busy scheduler again and again would only make it busier.
                patience = min(2 * patience, _LONGEST_PATIENCE_SECONDS)
            except REDIS_FAULTS:
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _fetch_rest(self, digest: str, data: bytearray, patience: float) -> None:
        name = secrets.token_hex(8)
        async with self._redis.pubsub() as listener:
            await listener.subscribe(self._broker.channel(CHUNKS, name))
            # Its confirmation: a chunk that came before it would be lost.
            await _next_message(listener, patience)
            while True:
                wish = WISH.dump(Wish(digest, len(data), name))
                await self._redis.publish(self._broker.channel(WISHES), wish)
                chunk = Chunk.from_bytes(await _next_message(listener, patience))
                if not chunk.data:
                    raise MissingTests(f"The scheduler has lost the large tests {digest[:12]}.")
                if chunk.offset != len(data):
                    raise TimeoutError
                data += chunk.data
                if len(data) >= chunk.size:
                    return


async def _next_message(listener: Any, patience: float) -> Any:
    if (message := await listener.get_message(timeout=patience)) is None:
        raise TimeoutError
    return message["data"]


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
