"""The mean of several benchmarks' figures, each counting the same."""

import itertools
import math
from collections.abc import Mapping, Sequence

from evalmill.statistics.estimates import Estimate, estimate_gain, estimate_rate

ByProblem = Mapping[str, float]


def average_rate(benchmarks: Sequence[ByProblem]) -> Estimate:
    return _average([estimate_rate(list(each.values())) for each in benchmarks], benchmarks, 0.0)


def average_gain(benchmarks: Sequence[ByProblem], *, comparisons: int) -> Estimate:
    """Its interval holds for all of `comparisons` at once."""
    gains = [estimate_gain(list(each.values()), comparisons=comparisons) for each in benchmarks]
    parts = [Estimate(g.mean, g.se, g.corrected.low, g.corrected.high, g.problems) for g in gains]
    return _average(parts, benchmarks, -1.0)


def _average(parts: Sequence[Estimate], values: Sequence[ByProblem], lowest: float) -> Estimate:
    """Each side adds up the parts' own distances to that end, as errors add up (MOVER; Zou, 2008).

    So it keeps what their intervals allow for rare problems, which standard errors would lose.
    """
    if len(parts) == 1:
        return parts[0]
    pairs = itertools.combinations(range(len(parts)), 2)
    linked = {(i, j): r for i, j in pairs if (r := _correlation(values[i], values[j]))}

    def together(distances: Sequence[float]) -> float:
        shared = math.fsum(2 * r * distances[i] * distances[j] for (i, j), r in linked.items())
        return math.sqrt(math.fsum(each**2 for each in distances) + shared) / len(parts)

    mean = math.fsum(each.mean for each in parts) / len(parts)
    errors = [each.se for each in parts if each.se is not None]
    return Estimate(
        mean=mean,
        se=together(errors) if len(errors) == len(parts) else None,
        low=max(mean - together([each.mean - each.low for each in parts]), lowest),
        high=min(mean + together([each.high - each.mean for each in parts]), 1.0),
        problems=sum(each.problems for each in parts),
    )


def _correlation(one: ByProblem, other: ByProblem) -> float:
    """Of the two means. Benchmarks that ask the same problems in two ways are not independent."""
    if not (shared := one.keys() & other.keys()):
        return 0.0
    a, b = _offsets(one), _offsets(other)
    spread = math.hypot(*a.values()) * math.hypot(*b.values())
    if spread < 1e-9:
        return len(shared) / math.sqrt(len(one) * len(other))
    return max(math.fsum(a[problem] * b[problem] for problem in shared) / spread, 0.0)


def _offsets(values: ByProblem) -> dict[str, float]:
    mean = math.fsum(values.values()) / len(values)
    return {problem: value - mean for problem, value in values.items()}
