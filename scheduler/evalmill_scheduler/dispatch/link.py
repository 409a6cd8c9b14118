"""The scheduler's end of Redis."""

import logging
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from pydantic import ValidationError
from redis.exceptions import OutOfMemoryError

from evalmill.errors import EvalmillError
from evalmill_scheduler.protocol import messages
from evalmill_scheduler.protocol.broker import REPLIES, Broker
from evalmill_scheduler.protocol.celery_adapter import QUEUE_FAULTS, TaskSender

log = logging.getLogger(__name__)

_BATCHES_AT_ONCE = 200


class LinkDown(Exception):
    """A Redis that is away, or may have lost its data. Connect again."""


class RedisFull(Exception):
    """A Redis that takes no more data, but still lets us read and delete."""


class AnotherScheduler(EvalmillError):
    """A Redis that another scheduler has claimed."""

    def __init__(self) -> None:
        super().__init__(
            "Another scheduler, with other data, is using this Redis. Stop it and wait a few "
            "seconds, or give this one its own Redis database, as in redis://HOST:6379/1."
        )


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except QUEUE_FAULTS as error:
        if isinstance(error, OutOfMemoryError) or "maxmemory" in str(error):
            raise RedisFull from error
        raise LinkDown(str(error)) from error


class Link:
    """The scheduler's connection to Redis. Its methods raise `LinkDown` and `RedisFull`."""

    def __init__(self, broker: Broker, identity: str, lease: float) -> None:
        self._broker, self._identity, self._lease_ms = broker, identity, int(lease * 1000)
        self._redis: Any = redis.Redis.from_url(broker.url, **broker.client_options)
        self._tasks = TaskSender(broker)
        self._listener: Any = None
        self._claimed = False
        self._problems: set[str] = set()
        self._owner, self._tickets = broker.key("scheduler"), broker.key("tickets")
        self._results, self._bodies = broker.key("results"), broker.key("problems")
        self.epoch = ""
        self.caught_up = False

    def connect(self) -> None:
        """Start afresh, with an empty queue."""
        self.close()
        with _faults():
            with suppress(RedisFull):
                self.renew()
            others = self._redis.scan_iter(f"{self._broker.queue}:*", 1000)
            self._redis.delete(self._broker.queue, *others, self._tickets, self._bodies)
            self._listener = self._redis.pubsub(ignore_subscribe_messages=True)
            self._listener.subscribe(self._broker.channel("heartbeats"))
            self._problems.clear()
            self.new_epoch()

    def new_epoch(self) -> None:
        self.epoch = secrets.token_hex(4)

    def renew(self) -> None:
        """Keep other schedulers off this Redis, and notice if it was wiped or is full."""
        with _faults():
            owner = self._redis.get(self._owner)
            if owner is None and self._claimed:
                raise LinkDown("its data is gone")
            if owner is not None and owner.decode() != self._identity:
                raise AnotherScheduler
            # This renewal works when Redis is full; the write after it tells us that it is.
            self._redis.pexpire(self._owner, self._lease_ms)
            if not self._redis.set(self._owner, self._identity, px=self._lease_ms, nx=not owner):
                raise AnotherScheduler
            self._claimed = True

    def read_batches(self, wait: float) -> tuple[list[bytes], list[messages.Batch]]:
        """The oldest batches and their places in the stream, where they stay until forgotten."""
        with _faults():
            streams = self._redis.xread({self._results: 0}, _BATCHES_AT_ONCE, int(wait * 1000))
        items = streams[0][1] if streams else []
        self.caught_up = len(items) < _BATCHES_AT_ONCE
        batches = []
        for _, fields in items:
            try:
                batches.append(messages.BATCH.load(fields.get(b"batch", b"")))
            except ValidationError:
                log.warning("dropped a batch of results that could not be read")
        return [place for place, _ in items], batches

    def forget_batches(self, places: Sequence[bytes]) -> None:
        if places:
            with _faults():
                self._redis.xdel(self._results, *places)

    def heartbeats(self) -> list[messages.Heartbeat]:
        heard = []
        with _faults():
            while self._listener.connection.can_read(timeout=0):
                if message := self._listener.get_message(timeout=0):
                    with suppress(ValidationError):
                        heard.append(messages.HEARTBEAT.load(message["data"]))
        return heard

    def answer(self, replies: Mapping[str, messages.HeartbeatReply]) -> None:
        with _faults():
            pipe = self._redis.pipeline(transaction=False)
            for worker, reply in replies.items():
                # Every version listens on this name, so an old worker hears that it is refused.
                channel = self._broker.channel(REPLIES, worker)
                pipe.publish(channel, messages.HEARTBEAT_REPLY.dump(reply))
            pipe.execute()

    def enqueue(self, tickets: Sequence[messages.Ticket], body_of: Callable[[str], bytes]) -> None:
        """The tickets are of one environment."""
        with _faults():
            if lacking := {ticket.problem for ticket in tickets} - self._problems:
                self._redis.hset(self._bodies, mapping={each: body_of(each) for each in lacking})
                self._problems |= lacking
            texts = {ticket.id: messages.TICKET.dump(ticket) for ticket in tickets}
            self._redis.hset(self._tickets, mapping=texts)
            self._tasks.send(self._broker.queue_of(tickets[0].environment), texts)

    def withdraw(self, dispatches: Sequence[str]) -> list[str]:
        """Take tickets back. Returns those that no worker had taken, and so never will."""
        with _faults():
            pipe = self._redis.pipeline(transaction=False)
            for dispatch in dispatches:
                pipe.hdel(self._tickets, dispatch)
            return [each for each, gone in zip(dispatches, pipe.execute(), strict=True) if gone]

    def keep_problems(self, digests: set[str]) -> None:
        if unused := self._problems - digests:
            with _faults():
                self._redis.hdel(self._bodies, *unused)
            self._problems -= unused

    def queue_depth(self, environment: str) -> int:
        with _faults():
            return int(self._redis.llen(self._broker.queue_of(environment)))

    def resign(self, *, erase: bool) -> None:
        """Let another scheduler in at once. `erase` is for a cluster that ends with this one."""
        with suppress(LinkDown, RedisFull), _faults():
            if self._claimed:
                self._redis.delete(self._owner)
            if erase:
                for pattern in (self._broker.key("*"), self._tasks.keys):
                    for key in self._redis.scan_iter(pattern, 1000):
                        self._redis.unlink(key)
        self.close()

    def close(self) -> None:
        self._claimed = False
        listener, self._listener = self._listener, None
        with suppress(*QUEUE_FAULTS):
            self._tasks.close()
        with suppress(*QUEUE_FAULTS):
            if listener is not None:
                listener.close()
            self._redis.connection_pool.disconnect()
