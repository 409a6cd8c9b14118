"""pass@k and gains, each with the worst and best case for what it did not see."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from evalmill.analysis.results import CellResults, Side, answer, solves
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate, pass_at_k
from evalmill.sweepfile.records import Tier

Measured = TypeVar("Measured", bound=Estimate)
Measured_co = TypeVar("Measured_co", bound=Estimate, covariant=True)


@dataclass(frozen=True)
class Extremes:
    worst: float
    best: float


@dataclass(frozen=True)
class Figure(Generic[Measured_co]):
    """An estimate from the finished runs, and where the rest could put it, if there is any."""

    estimate: Measured_co
    with_missing_runs: Extremes | None = None
    on_whole_benchmark: Extremes | None = None


def score(
    results: CellResults, side: Side | Literal["ceiling"], tier: Tier, k: int
) -> Figure[Estimate] | None:
    """pass@k over the problems that have k finished runs, or None if none has."""
    values, extremes, complete = [], [], True
    for problem, planned in results.planned().items():
        runs = results.runs.get(problem, ())
        correct = sum(solves(answer(run, side), tier) for run in runs)
        if len(runs) >= k:
            values.append(pass_at_k(len(runs), correct, k))
        samples = max(planned, k)
        worst, best = (pass_at_k(samples, correct + more, k) for more in (0, samples - len(runs)))
        extremes.append(Extremes(worst, best))
        complete &= len(runs) >= samples
    if not values:
        return None
    estimate = estimate_rate(values, anytime=bool(results.cell.stops))
    return _figure(results, estimate, extremes, complete, lowest=0.0)


def ceiling(results: CellResults, tier: Tier) -> Figure[Estimate] | None:
    """pass@1 of the best possible choice among each run's candidates. None without selection."""
    return score(results, "ceiling", tier, 1) if results.conduct.selects else None


def gain(results: CellResults, tier: Tier, comparisons: int) -> Figure[Gain] | None:
    """The harness's pass@1 less the first attempt's, paired by problem."""
    swing = 0 if results.conduct.is_plain else 1
    differences, extremes, complete = [], [], True
    for problem, planned in results.planned().items():
        runs = results.runs.get(problem, ())
        net = sum(
            solves(answer(run, "harness"), tier) - solves(answer(run, "baseline"), tier)
            for run in runs
        )
        if runs:
            differences.append(net / len(runs))
        unseen = (planned - len(runs)) * swing
        extremes.append(Extremes((net - unseen) / planned, (net + unseen) / planned))
        complete &= not unseen
    if not differences:
        return None
    estimate = estimate_gain(differences, comparisons=comparisons, anytime=bool(results.cell.stops))
    if not swing:
        return Figure(estimate)
    return _figure(results, estimate, extremes, complete, lowest=-1.0)


def bounded(
    results: CellResults, estimate: Measured, by_problem: Mapping[str, Extremes], lowest: float
) -> Figure[Measured]:
    """A figure whose problems are all in `by_problem`, but for those that nothing is known of."""
    extremes = [by_problem.get(problem, Extremes(lowest, 1.0)) for problem in results.planned()]
    complete = all(
        problem in by_problem and len(results.runs[problem]) == planned
        for problem, planned in results.planned().items()
    )
    return _figure(results, estimate, extremes, complete, lowest)


def _figure(
    results: CellResults,
    estimate: Measured,
    extremes: Sequence[Extremes],
    complete: bool,
    lowest: float,
) -> Figure[Measured]:
    worst = math.fsum(each.worst for each in extremes)
    best = math.fsum(each.best for each in extremes)
    planned, whole = len(extremes), results.cell.benchmark_size
    left_out = whole - planned
    missing = None if complete else Extremes(worst / planned, best / planned)
    if left_out <= 0:
        return Figure(estimate, missing)
    on_whole = Extremes((worst + lowest * left_out) / whole, (best + left_out) / whole)
    return Figure(estimate, missing, on_whole)
