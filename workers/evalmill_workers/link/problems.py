"""Problems, fetched from the scheduler by their content hash."""

import asyncio
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.sweepfile.rows import unpack_problem
from evalmill_scheduler.protocol.broker import Broker

# A problem's samples come side by side, so few need keeping.
_KEPT = 64


class ProblemGone(Exception):
    """Redis lost it. The scheduler sends it again with the run."""


class Problems:
    def __init__(self, redis: Any, broker: Broker) -> None:
        self._redis, self._key = redis, broker.key("problems")
        self._recent: dict[str, asyncio.Task[Problem]] = {}

    async def get(self, digest: str) -> Problem:
        fetch = self._recent.pop(digest, None)
        if fetch is None or (fetch.done() and fetch.exception()):
            fetch = asyncio.create_task(self._fetch(digest))
        self._recent[digest] = fetch
        if len(self._recent) > _KEPT:
            del self._recent[next(iter(self._recent))]
        return await asyncio.shield(fetch)

    async def _fetch(self, digest: str) -> Problem:
        body = await self._redis.hget(self._key, digest)
        problem = await asyncio.to_thread(_unpack, body, digest) if body else None
        if problem is None:
            raise ProblemGone
        return problem


def _unpack(body: bytes, digest: str) -> Problem | None:
    problem = unpack_problem(body)
    return problem if problem.digest == digest else None
