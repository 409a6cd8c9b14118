"""Heartbeats out and briefings in: how a worker knows that its runs are still its own."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from evalmill_scheduler.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.messages import BRIEFING, HEARTBEAT, Briefing, Heartbeat, beat_seconds

log = logging.getLogger(__name__)

_FIRST_BEAT_SECONDS = 0.1


class Contact:
    """`describe` makes the heartbeat with a given number."""

    def __init__(
        self,
        redis: Any,
        broker: Broker,
        worker: str,
        describe: Callable[[int], Heartbeat],
        on_briefing: Callable[[Briefing], None],
    ) -> None:
        self._redis, self._broker, self._worker = redis, broker, worker
        self._describe, self._on_briefing = describe, on_briefing
        self.briefing = Briefing(0)
        self._beat = 0
        self._sent: dict[int, float] = {}
        self._sure_until = 0.0
        self._briefed = asyncio.Event()
        self._missed = False

    @property
    def in_touch(self) -> bool:
        return time.monotonic() < self._sure_until

    async def confirmed(self) -> None:
        """Wait until no lease can have lapsed unheard of: a request would be paid for twice."""
        while not self.in_touch:
            self._briefed.clear()
            await self._briefed.wait()

    async def beat(self) -> None:
        self._beat += 1
        self._sent[self._beat] = time.monotonic()
        self._sent.pop(self._beat - 100, None)
        heartbeat = HEARTBEAT.dump(self._describe(self._beat))
        with suppress(*REDIS_FAULTS):
            await self._redis.publish(self._broker.channel("heartbeats"), heartbeat)

    async def beat_forever(self) -> None:
        while True:
            await self.beat()
            eager = not self.briefing.epoch and self._beat < 20
            await asyncio.sleep(_FIRST_BEAT_SECONDS if eager else beat_seconds(self.briefing.lease))
            if not (eager or self.in_touch or self._missed):
                self._missed = True
                log.warning("no word from the scheduler: waiting for it, or for Redis")

    async def listen_forever(self) -> None:
        while True:
            with suppress(*REDIS_FAULTS):
                await self._listen()
            # Redis may come back with tickets that are over. The next briefing revokes those.
            self._sure_until = 0.0
            await asyncio.sleep(_FIRST_BEAT_SECONDS)

    async def _listen(self) -> None:
        """Ends after a long silence, because a dead connection looks just like one."""
        async with self._redis.pubsub() as listener:
            await listener.subscribe(self._broker.channel("briefings", self._worker))
            while message := await listener.get_message(timeout=self.briefing.lease):
                if message["type"] == "message":
                    with suppress(ValidationError):
                        self._hear(BRIEFING.load(message["data"]))

    def _hear(self, briefing: Briefing) -> None:
        self._on_briefing(briefing)
        self.briefing = briefing
        if (sent := self._sent.get(briefing.beat)) and not briefing.refusal:
            self._sure_until = max(self._sure_until, sent + briefing.lease)
            self._briefed.set()
            if self._missed and self.in_touch:
                self._missed = False
                log.info("the scheduler answers")
