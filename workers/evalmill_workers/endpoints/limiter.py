"""Taking turns at an endpoint. Its limits live in Redis, so they hold across all workers."""

import asyncio
import heapq
from contextlib import suppress
from importlib.resources import files
from itertools import count
from typing import Any

from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import beat_seconds
from evalmill_workers.link.heartbeats import Heartbeats

_RETRY_SECONDS = 0.2
_LONG_SECONDS = 86400.0
_Waiter = tuple[int, int, "asyncio.Future[None]"]


class Limiter:
    """The queue for an endpoint. Sweeps of the highest priority take turns, oldest run first.

    `held` and `wanted` count this worker's places, and `in_flight` those of all workers.
    """

    def __init__(
        self, redis: Any, broker: Broker, worker: str, endpoint: Endpoint, heartbeats: Heartbeats
    ) -> None:
        self.endpoint, self.limit, self.held, self.wanted = endpoint, endpoint.max_concurrent, 0, 0
        self._script = redis.register_script(files(__package__).joinpath("limiter.lua").read_text())
        self._key = broker.key("limiter", endpoint.name)
        self.worker, self._heartbeats = worker, heartbeats
        self._waiting: dict[str, list[_Waiter]] = {}
        self._arrivals = count()
        self.in_flight = 0
        # The server's answers and its requests to slow down since the last report, and how long
        # the latest of each took.
        self._answers = self._pushbacks = 0
        self._answer_seconds = self._pushback_seconds = _LONG_SECONDS
        self._changed = asyncio.Event()

    async def enter(self, sweep: str, token: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(sweep, []), (token, next(self._arrivals), turn))
        self.wanted += 1
        self._changed.set()
        try:
            await turn
        except asyncio.CancelledError:
            if turn.cancelled():
                self.wanted -= 1
                self._changed.set()
            else:
                self.leave()
            raise

    def leave(self) -> None:
        self.held -= 1
        self._changed.set()

    def answered(self, seconds: float) -> None:
        self._answers, self._answer_seconds = self._answers + 1, seconds

    def pushed_back(self, seconds: float) -> None:
        self._pushbacks, self._pushback_seconds = self._pushbacks + 1, seconds
        self._changed.set()

    async def keep_forever(self) -> None:
        while True:
            self._changed.clear()
            try:
                pause = await self.report()
            except REDIS_FAULTS:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._changed.wait()

    async def report(self) -> float | None:
        """Tell Redis, and let in as many as it allows. Returns when to report again."""
        endpoint, lease = self.endpoint, self._heartbeats.reply.lease
        spacing = 60 / endpoint.requests_per_minute if endpoint.requests_per_minute else 0
        news = (self._answers, self._answer_seconds, self._pushbacks, self._pushback_seconds)
        self._answers = self._pushbacks = 0
        granted, pause_ms, self.limit, self.in_flight = await self._script(
            [self._key],
            [self.worker, self.held, self.wanted, *news, endpoint.max_concurrent, spacing, lease],
        )
        if self._admit(granted) < granted:
            return 0
        if self.wanted and pause_ms > 0:
            return float(min(pause_ms / 1000, beat_seconds(lease)))
        return beat_seconds(lease) if self.held or self.wanted else None

    def _admit(self, granted: int) -> int:
        admitted, priorities = 0, self._heartbeats.reply.priorities
        while admitted < granted and self._waiting:
            sweep = max(self._waiting, key=lambda each: priorities.get(each, 0))
            queue = self._waiting.pop(sweep)
            *_, turn = heapq.heappop(queue)
            if queue:
                self._waiting[sweep] = queue
            if not turn.cancelled():
                turn.set_result(None)
                admitted += 1
        self.held, self.wanted = self.held + admitted, self.wanted - admitted
        return admitted
