"""What a run costs, and what a solved problem costs. A mean with an unknown part is unknown."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evalmill.analysis.results import CellResults, Side
from evalmill.reply import Reasoning, Usage
from evalmill.sweepfile.records import RunRecord
from evalmill.sweepfile.run_journal import borrowed_usage, is_inside_generate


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
    usages = {p: [usage_of(run, side) for run in runs] for p, runs in results.runs.items()}
    return RunCost(
        _by_problem([usage.tokens for usage in some] for some in usages.values()),
        _by_problem([usage.cost for usage in some] for some in usages.values()),
        # Nobody timed the generation of samples that came from a file.
        _average(results, lambda run: _seconds(run, side)) if results.cell.model else None,
    )


def usage_of(run: RunRecord, side: Side) -> Usage:
    """One attempt would need no check, no written test and no selection, so it costs its reply."""
    first = run.attempts[0]
    if side == "harness":
        return sum((attempt.usage for attempt in run.attempts[1:]), first.usage)
    # A run of 0.1 lists no calls, and keeps its figure of then: with its judge, and no reflection.
    return first.reply.usage if run.calls or run.stop_reason == "context_overflow" else first.usage


def _seconds(run: RunRecord, side: Side) -> float:
    if side == "harness":
        return math.fsum(attempt.seconds for attempt in run.attempts)
    others = (call.seconds for call in run.calls if call.attempt == 1 and call.node != "Generate")
    return max(run.attempts[0].seconds - math.fsum(others), 0.0)


def reasoning_of_a_run(results: CellResults, side: Side) -> ReasoningCost | None:
    """None if no reply had any."""
    if not (thoughts := [each for run in results.all_runs() for each in _thoughts(run, side)]):
        return None
    tokens = _average(results, lambda run: _sum_or_unknown(t.tokens for t in _thoughts(run, side)))
    return ReasoningCost(tokens, any(each.estimated for each in thoughts))


def _thoughts(run: RunRecord, side: Side) -> list[Reasoning]:
    """The reply of an agent that made calls only passes on the thinking of one of them."""
    attempts, calls = run.attempts, run.calls
    if side == "baseline":
        attempts = attempts[:1]
        calls = tuple(call for call in calls if call.attempt == 1 and call.node == "Generate")
    wrapped = {call.attempt for call in calls if is_inside_generate(call)}
    replies = [each.reply for each in attempts if each.number not in wrapped]
    return [each.reasoning for each in (*replies, *(c.reply for c in calls)) if each.reasoning]


def _average(results: CellResults, amount: Callable[[RunRecord], float | None]) -> float | None:
    return _by_problem(map(amount, runs) for runs in results.runs.values())


def _by_problem(amounts: Iterable[Iterable[float | None]]) -> float | None:
    """As the scores are averaged, so that unequal sample counts bend neither."""
    return mean_or_unknown(map(mean_or_unknown, amounts))


def mean_tokens(runs: Iterable[RunRecord], side: Side = "harness") -> float | None:
    return mean_or_unknown(usage_of(run, side).tokens for run in runs)


def run_tokens(run: RunRecord) -> float | None:
    return usage_of(run, "harness").tokens


def billed_for(runs: Iterable[RunRecord]) -> Usage:
    """Each call once, however many runs share it."""
    paid = (less(a.usage, borrowed_usage(run, a)) for run in runs for a in run.attempts)
    return sum(paid, Usage())


def less(whole: Usage, part: Usage) -> Usage:
    if part == Usage():
        return whole
    return whole + Usage(*(None if each is None else -each for each in vars(part).values()))


def mean_or_unknown(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    total = _sum_or_unknown(listed)
    return total / len(listed) if listed and total is not None else None


def _sum_or_unknown(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else math.fsum(filter(None, listed))
