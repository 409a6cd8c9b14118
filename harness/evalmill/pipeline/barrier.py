"""Running branches at once, and waiting for all of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from evalmill.loop.budget import BudgetReached
from evalmill.loop.review import ReviewNeeded

T = TypeVar("T")


async def all_at_once(jobs: Sequence[Callable[[], Awaitable[T]]], limit: int) -> list[T]:
    """After a failure no job starts, and those in flight finish, so what they paid for is kept.

    A pause holds up only its own job, so that a person gets all the reviews in one sitting.
    """
    results: dict[int, T] = {}
    errors: dict[int, Exception] = {}
    queue = iter(enumerate(jobs))
    failed = False

    async def lane() -> None:
        nonlocal failed
        for index, job in queue:
            if failed:
                return
            try:
                results[index] = await job()
            except Exception as error:
                errors[index] = error
                failed = failed or not isinstance(error, BudgetReached | ReviewNeeded)

    lanes = [lane() for _ in range(min(limit, len(jobs)))]
    for outcome in await asyncio.gather(*lanes, return_exceptions=True):
        if outcome is not None:
            raise outcome
    if errors:
        raise min((errors[index] for index in sorted(errors)), key=_mildness)
    return [results[index] for index in range(len(jobs))]


def _mildness(error: Exception) -> tuple[bool, bool]:
    return isinstance(error, ReviewNeeded), isinstance(error, BudgetReached)
