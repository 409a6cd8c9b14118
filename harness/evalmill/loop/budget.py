"""Limits on what a run, a pipeline or a sweep may spend."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evalmill.errors import EvalmillError, InputError
from evalmill.loop.journal import Entry
from evalmill.reply import UNKNOWN_USAGE, Usage


@dataclass(frozen=True)
class Spent:
    attempts: int = 0
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on a run, a pipeline or a sweep: at one, nothing new starts. `None` is no limit."""

    attempts: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    dollars: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not (isinstance(limit, int | float) and limit > 0):
                raise InputError(f"A budget's {name} must be a number above 0, not {limit!r}.")

    def reached(self, spent: Spent) -> str | None:
        """The limit that is used up. One that cannot be checked stops the work too."""
        name, amount = next(used_up(self, spent), (None, 0))
        return "unknown_usage" if amount is None else name


def used_up(budget: Budget, spent: Spent) -> Iterator[tuple[str, float | None]]:
    """Each limit that is reached, with what was spent of it, or None where that is unknown."""
    for name, limit, amount in (
        ("attempts", budget.attempts, spent.attempts),
        ("tokens", budget.tokens, spent.usage.tokens),
        ("seconds", budget.seconds, spent.seconds),
        ("dollars", budget.dollars, spent.usage.cost),
    ):
        # Ten calls at $0.1 add up to just under $1.
        if limit is not None and (amount is None or amount >= limit * (1 - 1e-10)):
            yield name, amount


def checked_budget(budget: Budget | None) -> Budget | None:
    if budget is not None and not isinstance(budget, Budget):
        raise InputError(f"budget takes a Budget, such as Budget(dollars=1), not {budget!r:.80}.")
    return budget


class BudgetReached(EvalmillError):
    """A pipeline paused at its `limit`. With a checkpoint and a higher limit, it resumes."""

    def __init__(self, limit: str, spent: Spent) -> None:
        super().__init__(limit, spent)
        self.limit = limit
        self.spent = spent

    def __str__(self) -> str:
        if self.limit == "unknown_usage":
            return (
                "The pipeline paused: it has a limit on tokens or dollars, and an agent did not "
                "report them. Return a Reply that has them, or drop the limit."
            )
        tokens, cost = self.spent.usage.tokens, self.spent.usage.cost
        return (
            f"The pipeline paused at its limit on {self.limit} (attempts: {self.spent.attempts}, "
            f"tokens: {'unknown' if tokens is None else tokens}, "
            f"seconds: {self.spent.seconds:.1f}, "
            f"dollars: {'unknown' if cost is None else format(cost, '.4g')}). "
            "Raise the limit and run it again with its checkpoint."
        )


# The key of a generation, up to where the candidates of one attempt differ.
_ATTEMPT = re.compile(r"(.*\b\d+/generate(?:~\d+)?)(?:\.\d+)?")


class Meter:
    """One budget over many calls at once, starting from what a checkpoint has spent."""

    def __init__(self, budget: Budget, entries: Iterable[Entry], seconds: float) -> None:
        self._budget = budget
        self._started = time.monotonic() - seconds
        self._usage = Usage()
        self._attempts: set[str] = set()
        for entry in entries:
            self.charge(entry)

    @property
    def counts_usage(self) -> bool:
        return self._budget.tokens is not None or self._budget.dollars is not None

    def admit(self, key: str) -> None:
        """Raise, unless the call under `key` may start."""
        attempt = _ATTEMPT.fullmatch(key)
        is_new = attempt is not None and attempt[1] not in self._attempts
        seconds = time.monotonic() - self._started
        # The judges and candidates of an attempt that has started need no attempt of their own.
        limit = self._budget.reached(Spent(len(self._attempts) * is_new, seconds, self._usage))
        if limit is not None:
            raise BudgetReached(limit, Spent(len(self._attempts), seconds, self._usage))
        if attempt is not None:
            self._attempts.add(attempt[1])

    def charge(self, entry: Entry) -> None:
        if entry.reply is not None:
            self._usage += entry.reply.usage
        elif entry.halted == "seconds":
            self._usage += UNKNOWN_USAGE
        if attempt := _ATTEMPT.fullmatch(entry.key):
            self._attempts.add(attempt[1])
