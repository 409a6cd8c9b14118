"""A worker's results, kept until the scheduler says that they are in the sweep file."""

import asyncio
import logging
from collections import deque
from typing import Any

from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.protocol.messages import EVENT, Event, batch_text
from evalmill_workers.faults import Unstorable

log = logging.getLogger(__name__)

_GATHER_SECONDS, _SECONDS_A_RUN, _LONGEST_GATHER = 0.01, 0.0004, 0.2
_RETRY_SECONDS = 0.2
_BATCH_BYTES = 1 << 20


class Outbox:
    """The numbered batches of events that the scheduler has not yet acknowledged.

    The more `runs` the worker holds, the longer a batch gathers. Runs then end and begin in groups,
    which takes about a tenth less CPU than one by one.
    """

    def __init__(self, redis: Any, broker: Broker, worker: str) -> None:
        self._redis, self._stream, self._worker = redis, broker.key("results"), worker
        # As UTF-8, since one emoji would make a string take four bytes for each character.
        self._unrecorded: deque[list[bytes]] = deque()
        self._recorded = self._sent = self._sealed = self._bytes = 0
        self.runs = 0
        self._refused = False
        self._waiting: dict[int, asyncio.Event] = {}
        self._due = asyncio.Event()

    @property
    def _last(self) -> int:
        return self._recorded + len(self._unrecorded)

    def put(self, event: Event) -> None:
        """Refuses one that the scheduler could not read, since it would block all that follow."""
        try:
            EVENT.load(text := EVENT.dump(event))
        except (ValueError, TypeError) as error:
            told = " ".join(str(error).split("[type=")[0].split())
            raise Unstorable(f"A reply or a verdict cannot be stored: {told}") from None
        if self._last == self._sealed or self._bytes > _BATCH_BYTES:
            self._unrecorded.append([])
            self._bytes = 0
        self._unrecorded[-1].append(text.encode())
        self._bytes += len(text)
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
                events = self._unrecorded[number - self._recorded - 1]
                batch = batch_text(self._worker, number, self._recorded, map(bytes.decode, events))
                try:
                    await self._redis.xadd(self._stream, {"batch": batch})
                    self._refused = False
                except REDIS_FAULTS as error:
                    if not self._refused:
                        log.warning("keeping results until Redis takes them: %s", error)
                    self._refused = True
                    self._sent = min(self._sent, number - 1)
                    await asyncio.sleep(_RETRY_SECONDS)
                if number >= self._last - 1:
                    seconds = min(_SECONDS_A_RUN * self.runs, _LONGEST_GATHER)
                    await asyncio.sleep(max(seconds, _GATHER_SECONDS))
