"""A worker's results, kept until the scheduler says that they are in the sweep file."""

import asyncio
from collections import deque
from typing import Any

from evalmill_scheduler.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.messages import BATCH, Batch, Event

_GATHER_SECONDS = 0.01
_RETRY_SECONDS = 0.2
_EVENTS_IN_A_BATCH = 200


class Outbox:
    def __init__(self, redis: Any, broker: Broker, worker: str) -> None:
        self._redis, self._stream, self._worker = redis, broker.key("results"), worker
        self._unrecorded: deque[list[Event]] = deque()
        self._recorded = self._sent = self._sealed = 0
        self._waiting: dict[int, asyncio.Event] = {}
        self._due = asyncio.Event()

    @property
    def _last(self) -> int:
        return self._recorded + len(self._unrecorded)

    def put(self, event: Event) -> None:
        if self._last == self._sealed or len(self._unrecorded[-1]) == _EVENTS_IN_A_BATCH:
            self._unrecorded.append([])
        self._unrecorded[-1].append(event)
        self._due.set()

    async def recorded(self) -> None:
        """Wait until all that was put so far is in the sweep file."""
        if self._unrecorded:
            await self._waiting.setdefault(self._last, asyncio.Event()).wait()

    def acknowledge(self, number: int) -> None:
        while self._recorded < min(number, self._sealed):
            self._unrecorded.popleft()
            self._recorded += 1
            if waiting := self._waiting.pop(self._recorded, None):
                waiting.set()

    def send_again(self) -> None:
        self._sent = 0
        self._due.set()

    async def send_forever(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            while (number := max(self._sent, self._recorded) + 1) <= self._last:
                self._sent, self._sealed = number, max(self._sealed, number)
                events = tuple(self._unrecorded[number - self._recorded - 1])
                batch = Batch(self._worker, number, self._recorded, events)
                try:
                    await self._redis.xadd(self._stream, {"batch": BATCH.dump(batch)})
                except REDIS_FAULTS:
                    self._sent = min(self._sent, number - 1)
                    await asyncio.sleep(_RETRY_SECONDS)
                if number >= self._last - 1:
                    await asyncio.sleep(_GATHER_SECONDS)
