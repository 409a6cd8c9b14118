"""A problem's pass@k, and means over problems with their errors: of rates and of gains."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from evalmill.statistics.mean_test import MeanTest
from evalmill.statistics.sequence import SequenceTest

ALPHA = 0.05
DEFAULT_KS = (1, 2, 5, 10, 20, 100)
# A gain is found four times in five when it is (1.96 + 0.84) / 1.96 half-widths of its interval.
_HALF_WIDTHS_TO_DETECT = 1.43
# Two ways of computing the same rate may differ by rounding, which is no win or loss.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean, its standard error (unknown with one problem) and its 95% interval."""

    mean: float
    se: float | None
    low: float
    high: float
    problems: int


@dataclass(frozen=True)
class Corrected:
    """The interval and p-value that hold for all of `comparisons` at once (Bonferroni)."""

    comparisons: int
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Gain(Estimate):
    """A paired difference. `detectable` is the true gain found about four times in five."""

    p_value: float
    won: int
    lost: int
    detectable: float
    corrected: Corrected

    @property
    def direction(self) -> int:
        """1 for better, -1 for worse and 0 for no detectable difference, after correction."""
        return (self.corrected.low > 0) - (self.corrected.high < 0)


def estimate_rate(values: Sequence[float], *, anytime: bool = False) -> Estimate:
    """The mean of one value from 0 to 1 for each problem.

    With `anytime` the interval holds even if the values decided how many there are. No standard
    error does then.
    """
    mean, se = _mean_and_se(values, 0.0)
    if anytime:
        return Estimate(mean, None, *SequenceTest(values, 0.0).interval(ALPHA), len(values))
    low, high = MeanTest(values, 0.0, scaled=False).interval(ALPHA)
    return Estimate(mean, se, low, high, len(values))


def estimate_gain(
    differences: Sequence[float], *, comparisons: int = 1, anytime: bool = False
) -> Gain:
    """The mean of one difference from -1 to 1 for each problem, as one of `comparisons`."""
    if comparisons < 1:
        raise ValueError(f"comparisons must be at least 1, not {comparisons}.")
    values = [0.0 if abs(value) < _ROUNDING else value for value in differences]
    mean, se = _mean_and_se(values, -1.0)
    test = SequenceTest(values, -1.0) if anytime else MeanTest(values, -1.0, scaled=True)
    low, high = test.interval(ALPHA)
    wide = (low, high) if comparisons == 1 else test.interval(ALPHA / comparisons)
    p_value = test.p_value(0.0)
    return Gain(
        mean=0.0 if abs(mean) < _ROUNDING else mean,
        se=None if anytime else se,
        low=low,
        high=high,
        problems=len(values),
        p_value=p_value,
        won=sum(value > 0 for value in values),
        lost=sum(value < 0 for value in values),
        detectable=min(1.0, _HALF_WIDTHS_TO_DETECT * (wide[1] - wide[0]) / 2),
        corrected=Corrected(comparisons, *wide, min(1.0, p_value * comparisons)),
    )


def mean_over_problems(counts: Mapping[float, int]) -> float:
    """From the number of problems with each value. It is exact, so their order changes nothing."""
    total = sum(Fraction(float(value)) * problems for value, problems in counts.items())
    return float(total) / sum(counts.values())


def _mean_and_se(values: Sequence[float], lowest: float) -> tuple[float, float | None]:
    if not values:
        raise ValueError("An estimate needs at least one problem.")
    for value in values:
        if not lowest - _ROUNDING <= value <= 1 + _ROUNDING:
            raise ValueError(f"Each problem's value must be from {lowest:g} to 1, not {value}.")
    size = len(values)
    mean = mean_over_problems(Counter(values))
    if size == 1:
        return mean, None
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (size - 1) / size)


def pass_at_k(samples: int, correct: int, k: int) -> float:
    """The chance that k samples, drawn without replacement, hold a correct one (Chen, 2021)."""
    if not 0 <= correct <= samples:
        raise ValueError(f"{correct} of {samples} samples cannot be correct.")
    if not 1 <= k <= samples:
        raise ValueError(f"pass@{k} needs k between 1 and the number of samples, {samples}.")
    draws = math.comb(samples, k)
    # Whole numbers until the one division, so that nothing overflows or cancels.
    return (draws - math.comb(samples - correct, k)) / draws
