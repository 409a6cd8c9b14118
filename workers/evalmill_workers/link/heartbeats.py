"""Heartbeats out and their replies in: how a worker knows that its runs are still its own."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from evalmill_scheduler.protocol import messages
from evalmill_scheduler.protocol.broker import REDIS_FAULTS, REPLIES, Broker
from evalmill_workers.link.keeper_pipe import KeeperPipe

log = logging.getLogger(__name__)

_FIRST_BEAT_SECONDS = 0.1


class Heartbeats:
    """A worker's heartbeats and their latest reply. `describe` makes the one of a given number."""

    def __init__(
        self,
        redis: Any,
        broker: Broker,
        worker: str,
        keeper: KeeperPipe,
        describe: Callable[[int], messages.Heartbeat],
        on_reply: Callable[[messages.HeartbeatReply], None],
    ) -> None:
        self._redis, self._broker, self._worker = redis, broker, worker
        self._keeper, self._describe, self._on_reply = keeper, describe, on_reply
        self.reply = messages.HeartbeatReply(0)
        self._beat = 0
        self._sent: dict[int, float] = {}
        self._sure_until = 0.0
        self._answered = asyncio.Event()
        self._missed = False

    @property
    def in_touch(self) -> bool:
        return time.monotonic() < self._sure_until

    async def confirmed(self) -> None:
        """Wait until no lease can have lapsed unheard of: a request would be paid for twice."""
        while not self.in_touch:
            self._answered.clear()
            await self._answered.wait()

    async def beat(self) -> None:
        self._beat += 1
        self._sent[self._beat] = time.monotonic()
        self._sent.pop(self._beat - 100, None)
        heartbeat = messages.HEARTBEAT.dump(self._describe(self._beat))
        self._keeper.beat(heartbeat, messages.beat_seconds(self.reply.lease))
        with suppress(*REDIS_FAULTS):
            await self._redis.publish(self._broker.channel("heartbeats"), heartbeat)

    async def beat_forever(self) -> None:
        while True:
            await self.beat()
            eager = not self.reply.epoch and self._beat < 20
            usual = messages.beat_seconds(self.reply.lease)
            await asyncio.sleep(_FIRST_BEAT_SECONDS if eager else usual)
            if not (eager or self.in_touch or self._missed):
                self._missed = True
                log.warning("no word from the scheduler: waiting for it, or for Redis")

    async def listen_forever(self) -> None:
        while True:
            with suppress(*REDIS_FAULTS):
                await self._listen()
            # Redis may come back with tickets that are over. The next reply revokes those.
            self._sure_until = 0.0
            await asyncio.sleep(_FIRST_BEAT_SECONDS)

    async def _listen(self) -> None:
        """Ends after a long silence, because a dead connection looks just like one."""
        async with self._redis.pubsub() as listener:
            await listener.subscribe(self._broker.channel(REPLIES, self._worker))
            while message := await listener.get_message(timeout=self.reply.lease):
                if message["type"] == "message":
                    with suppress(ValidationError):
                        self._hear(messages.HEARTBEAT_REPLY.load(message["data"]))

    def _hear(self, reply: messages.HeartbeatReply) -> None:
        self._on_reply(reply)
        self.reply = reply
        if (sent := self._sent.get(reply.beat)) and not reply.refusal:
            self._sure_until = max(self._sure_until, sent + reply.lease)
            self._answered.set()
            if self._missed and self.in_touch:
                self._missed = False
                log.info("the scheduler answers")
