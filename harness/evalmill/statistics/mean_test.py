"""The test behind every interval and p-value: could these problems have come from that mean?

A t test judges a mean by the spread of the values seen, which is too small just when a few rare
problems carry the result. This one judges it by the spread of the likeliest distribution that
has that mean, as Wilson's interval does for a proportion and Tango's for paired ones.
docs/statistics.md has the method and its measured coverage.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from evalmill.statistics.student import critical_value, two_sided_p

_HALVINGS = 40
_CONTINUITY = 0.25
_REACH = 200.0


class MeanTest:
    """Values, one for each problem, that can lie anywhere from `lowest` to `highest`."""

    def __init__(self, values: Sequence[float], lowest: float, highest: float) -> None:
        self._size = len(values)
        self._mean = math.fsum(values) / self._size
        self._degrees = max(self._size - 1, 1)
        counts = Counter(round(value, 12) for value in values)
        self._counts = [(value - self._mean, count) for value, count in sorted(counts.items())]
        offsets = [offset for offset, _ in self._counts]
        step = min((b - a for a, b in zip(offsets, offsets[1:])), default=0.0)
        self._slack = _CONTINUITY * step / self._size
        farthest = max(-offsets[0], offsets[-1]) if step else math.inf
        reach = farthest * (1 + (_REACH / self._size) ** 2)
        self._edges = {1: min(reach, highest - self._mean), -1: min(reach, self._mean - lowest)}

    def interval(self, alpha: float) -> tuple[float, float]:
        critical = critical_value(alpha, self._degrees)
        below, above = (self._limit(side, critical) for side in (-1, 1))
        return self._mean - below, self._mean + above

    def p_value(self, mean: float) -> float:
        side = 1 if mean > self._mean else -1
        distance = abs(mean - self._mean)
        if distance < 1e-12:
            return 1.0
        tilt = _first(lambda tilt: self._tilted(side, tilt)[0] >= distance)
        return two_sided_p(self._tilted(side, tilt)[1], self._degrees)

    def _limit(self, side: int, critical: float) -> float:
        if self._edges[side] < 1e-12:
            return 0.0
        tilt = _first(lambda tilt: self._tilted(side, tilt)[1] >= critical)
        return self._tilted(side, tilt)[0]

    def _tilted(self, side: int, tilt: float) -> tuple[float, float]:
        edge = self._edges[side]
        pull = min(tilt, 1.0) / (edge * (1 + 1e-9))
        moved = max(tilt - 1.0, 0.0)
        total = first = second = logs = 0.0
        for offset, count in self._counts:
            offset *= side
            divisor = 1 - pull * offset
            weight = count / divisor
            total += weight
            first += weight * offset
            second += weight * offset * offset
            logs += count * math.log(divisor)
        kept = (1 - moved) / total
        shift = kept * first + moved * edge
        variance = kept * second + moved * edge * edge - shift * shift
        score = max(shift - self._slack, 0.0) * math.sqrt(self._size / max(variance, 1e-300))
        deviance = 2 * (logs - self._size * math.log(kept * self._size))
        return shift, min(score, math.sqrt(max(deviance, 0.0)))


def _first(holds: Callable[[float], bool]) -> float:
    low, high = 0.0, 2.0 - 1e-12
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if holds(middle):
            high = middle
        else:
            low = middle
    return high
