"""What a run costs, and what a solved problem costs. A mean with an unknown part is unknown."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from evalmill.analysis.results import CellResults, Side
from evalmill.sweepfile.records import AttemptRecord, RunRecord


@dataclass(frozen=True)
class RunCost:
    """What a run takes on average. `cost` is in dollars."""

    tokens: float | None
    cost: float | None
    seconds: float | None

    def for_each_solved(self, pass_rate: float) -> "RunCost":
        """With what was spent on wrong answers charged to the right ones."""
        amounts = (self.tokens, self.cost, self.seconds)
        return RunCost(
            *(None if each is None or not pass_rate else each / pass_rate for each in amounts)
        )


@dataclass(frozen=True)
class ReasoningCost:
    """The tokens of a run that are thinking. They are `estimated` if any reply's were."""

    tokens: float | None
    estimated: bool


def cost_of_a_run(results: CellResults, side: Side) -> RunCost:
    average = partial(_average, results, side)
    return RunCost(
        average(lambda attempt: attempt.usage.tokens),
        average(lambda attempt: attempt.usage.cost),
        # Nobody timed the generation of samples that came from a file.
        average(lambda attempt: attempt.seconds) if results.cell.model else None,
    )


def reasoning_of_a_run(results: CellResults, side: Side) -> ReasoningCost | None:
    """None if no reply had any."""
    attempts = (each for run in results.all_runs() for each in _attempts(run, side))
    if not (thoughts := [each.reply.reasoning for each in attempts if each.reply.reasoning]):
        return None
    tokens = _average(results, side, lambda a: a.reply.reasoning.tokens if a.reply.reasoning else 0)
    return ReasoningCost(tokens, any(each.estimated for each in thoughts))


def _attempts(run: RunRecord, side: Side) -> tuple[AttemptRecord, ...]:
    return run.attempts[:1] if side == "baseline" else run.attempts


def _average(
    results: CellResults, side: Side, amount: Callable[[AttemptRecord], float | None]
) -> float | None:
    """By problem, as the scores are, so that unequal sample counts bend neither."""
    return mean_or_unknown(
        mean_or_unknown(_sum_or_unknown(map(amount, _attempts(run, side))) for run in runs)
        for runs in results.runs.values()
    )


def run_tokens(run: RunRecord) -> float | None:
    return _sum_or_unknown(attempt.usage.tokens for attempt in run.attempts)


def mean_or_unknown(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    total = _sum_or_unknown(listed)
    return total / len(listed) if listed and total is not None else None


def _sum_or_unknown(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else math.fsum(filter(None, listed))
