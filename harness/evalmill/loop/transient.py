"""Trying again after an error that the user says will pass."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from evalmill.errors import ContextOverflow
from evalmill.loop.budget import BudgetReached
from evalmill.loop.review import ReviewNeeded
from evalmill.model.faults import backoff_seconds
from evalmill.timing import note_wait

T = TypeVar("T")


@dataclass(frozen=True)
class Transient:
    """The types of error that are retried, and how often."""

    errors: tuple[type[Exception], ...] = ()
    retries: int = 3

    async def retry(
        self, work: Callable[[], Awaitable[T]], given_up: list[Exception]
    ) -> tuple[T, int]:
        """The result, and the retries that it took.

        `given_up` is shared by nested calls, whose retries would otherwise multiply.
        """
        retries = 0
        while True:
            try:
                return await work(), retries
            except (BudgetReached, ContextOverflow, ReviewNeeded):
                raise
            except self.errors as error:
                if retries == self.retries or any(error is each for each in given_up):
                    given_up.append(error)
                    raise
            retries += 1
            pause = backoff_seconds(retries, base=0.25)
            note_wait(pause)
            await asyncio.sleep(pause)
