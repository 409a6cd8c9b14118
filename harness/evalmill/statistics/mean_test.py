"""The test behind every interval and p-value: could these problems have come from that mean?

A t test judges a mean by the spread of the values seen, which is too small just when a few rare
problems carry the result. This score test judges it by the spread of the likeliest distribution
that has that mean, as Wilson's interval does for a proportion and Tango's for paired ones.
The constants were chosen with perf/interval_coverage.py: run it after changing one.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import NormalDist, median

_ABOVE, _BELOW = 1, -1
# Each end moves out by this much of one typical problem, as counts of rare problems are discrete.
_CONTINUITY = 0.25
# An unseen problem may lie this many times as far from the mean as the farthest one seen, or as
# that distance's square root if it is more, since small gains may hide a rare large one ...
_BEYOND_SEEN = 1.15
# ... and farther still with fewer problems than this, until at the last it may lie anywhere.
_ENOUGH_PROBLEMS = 160
_FEW_PROBLEMS = 28
_HALVINGS = 45
_TINY = 1e-12


class MeanTest:
    """A score test of the mean of values, one for each problem, from `lowest` to 1.

    The likeliest distribution may put weight on a value that no problem showed, at an edge on
    either side. The edges are the ends of the range, unless they are `scaled` to the values:
    gains of hundredths, judged against an unseen loss of 1, would never be detected.
    """

    def __init__(self, values: Sequence[float], lowest: float, *, scaled: bool) -> None:
        self._size = size = len(values)
        self._mean = mean = math.fsum(values) / size
        self._lowest = lowest
        counts = sorted(Counter(round(value, 12) for value in values).items())
        self._offsets = [(value - mean, count) for value, count in counts]
        centre = median(values)
        typical = _typical_distance(values, centre) if len(counts) > 1 else 1.0
        self._slack = _CONTINUITY * typical / size
        self._edges = {_ABOVE: 1 - mean, _BELOW: mean - lowest}
        if scaled and len(counts) > 1:
            for side, room in self._edges.items():
                farthest = max(0.0, *(side * offset for offset, _ in self._offsets))
                farther = max(farthest, math.sqrt(farthest))
                reach = max(
                    farther * _BEYOND_SEEN * max(1, _ENOUGH_PROBLEMS / size),
                    typical + side * (centre - mean),
                    (_FEW_PROBLEMS / size) ** 1.5,
                )
                self._edges[side] = min(reach, room)

    def interval(self, alpha: float) -> tuple[float, float]:
        """The means whose p-value is at least alpha."""
        critical = -NormalDist().inv_cdf(alpha / 2)
        below, above = (self._farthest_mean(side, critical) for side in (_BELOW, _ABOVE))
        return max(self._mean - below, self._lowest), min(self._mean + above, 1.0)

    def p_value(self, mean: float) -> float:
        """Two-sided."""
        side = _ABOVE if mean > self._mean else _BELOW
        distance = abs(mean - self._mean) - self._slack
        if distance < _TINY:
            return 1.0
        tilt = _first_tilt(lambda tilt: self._tilted(side, tilt)[0] >= distance)
        return max(math.erfc(self._tilted(side, tilt)[1] / math.sqrt(2)), sys.float_info.min)

    def _farthest_mean(self, side: int, critical: float) -> float:
        if self._edges[side] < _TINY:
            return self._slack
        tilt = _first_tilt(lambda tilt: self._tilted(side, tilt)[1] >= critical)
        return self._tilted(side, tilt)[0] + self._slack

    def _tilted(self, side: int, tilt: float) -> tuple[float, float]:
        """How far one of the likeliest distributions moves the mean, and that distance's z score.

        They form one family (Owen, 1988). Up to a tilt of 1, the values seen are weighted by
        1 / (1 - pull × offset). From 1 to 2 the pull is at its limit, and weight moves to the edge.
        """
        edge = self._edges[side]
        pull = min(tilt, 1.0) / (edge + 2 * _TINY)
        at_edge = max(tilt - 1.0, 0.0)
        total = first = second = 0.0
        for offset, count in self._offsets:
            offset *= side
            weight = count / (1 - pull * offset)
            total += weight
            first += weight * offset
            second += weight * offset * offset
        shift = (1 - at_edge) * first / total + at_edge * edge
        variance = (1 - at_edge) * second / total + at_edge * edge * edge - shift * shift
        if shift < _TINY:
            return 0.0, 0.0
        return shift, shift * math.sqrt(self._size / variance) if variance > 0 else math.inf


def _typical_distance(values: Sequence[float], centre: float) -> float:
    """The mean distance from the centre, each problem weighted by its part in the variance."""
    distances = [abs(value - centre) for value in values]
    return math.fsum(d**3 for d in distances) / math.fsum(d**2 for d in distances)


def _first_tilt(holds: Callable[[float], bool]) -> float:
    low, high = 0.0, 2.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if holds(middle):
            high = middle
        else:
            low = middle
    return high
