"""Problems, fetched from the scheduler by their content hash."""

import asyncio
from functools import partial
from typing import Any

from cachetools import LRUCache

from evalmill.benchmarks.problem import Problem
from evalmill.concurrency import SingleFlight
from evalmill.sweepfile.rows import unpack_problem
from evalmill_scheduler.protocol.broker import Broker


class Problems:
    """The problems used last. A problem's samples come side by side, so few need keeping."""

    def __init__(self, redis: Any, broker: Broker) -> None:
        self._redis, self._key = redis, broker.key("problems")
        self._recent = LRUCache[str, Problem](64)
        self._fetching = SingleFlight[Problem | None]()

    async def get(self, digest: str) -> Problem | None:
        """None if Redis lost it. The scheduler sends it again with the run."""
        known = self._recent.get(digest)
        return known or await self._fetching.run(digest, partial(self._fetch, digest))

    async def _fetch(self, digest: str) -> Problem | None:
        if body := await self._redis.hget(self._key, digest):
            self._recent[digest] = await asyncio.to_thread(unpack_problem, body)
        return self._recent.get(digest)
