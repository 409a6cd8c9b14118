"""A confidence sequence: an interval for a mean that holds however often it is looked at.

A gambler bets, problem by problem, that the mean is above some value. If it is not, the chance that
the stake ever grows 1/alpha times is at most alpha (Waudby-Smith and Ramdas, 2024). The stake is
split among gamblers who each risk a fixed share of theirs, so the best share for the variance at
hand soon carries the sum. The sum does not depend on the order of the problems, and falls as the
value rises: the interval needs no grid, and always holds the mean so far.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

Decision = Literal["better", "worse", "within"]

# Any shares below 1 are valid. These span the best ones for gaps from a point to the whole range.
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_HALVINGS = 40


class _Bet:
    """That the mean of values from 0 to 1 is above `mean`."""

    def __init__(self, mean: float, counts: Mapping[float, int] | None = None) -> None:
        self._mean, self._logs = mean, [0.0] * len(_SHARES)
        for value, count in (counts or {}).items():
            self.add(value, count)

    def add(self, value: float, count: int = 1) -> None:
        gain = value / self._mean - 1
        pairs = zip(self._logs, _SHARES, strict=True)
        self._logs = [log + count * math.log1p(share * gain) for log, share in pairs]

    @property
    def best(self) -> float:
        """The logarithm of what the luckiest gambler has made of a stake of 1."""
        return max(self._logs)

    @property
    def evidence(self) -> float:
        """The logarithm of what they all have made of it."""
        best = self.best
        return best + math.log(sum(math.exp(log - best) for log in self._logs) / len(_SHARES))


class SequenceTest:
    """The sequence after these values, one for each problem, from `lowest` to 1.

    Where a value is known only to lie in a range, `values` has its least and `at_most` its most.
    """

    def __init__(
        self, values: Iterable[float], lowest: float, at_most: Iterable[float] | None = None
    ) -> None:
        least = list(values)
        most = least if at_most is None else at_most
        self._lowest, self._span = lowest, 1 - lowest
        self._above = Counter(self._unit(value) for value in least)
        self._below = Counter(1 - self._unit(value) for value in most)

    def interval(self, alpha: float) -> tuple[float, float]:
        low, high = (_last_refuted(counts, alpha) for counts in (self._above, self._below))
        return self._lowest + self._span * low, 1 - self._span * high

    def p_value(self, mean: float) -> float:
        """Two-sided, for a mean inside the range."""
        unit = self._unit(mean)
        evidence = max(_Bet(unit, self._above).evidence, _Bet(1 - unit, self._below).evidence)
        return min(1.0, 2 * math.exp(-min(max(evidence, 0.0), 700.0)))

    def _unit(self, value: float) -> float:
        return min(max((value - self._lowest) / self._span, 0.0), 1.0)


def _last_refuted(counts: Mapping[float, int], alpha: float) -> float:
    """The search ends on the refuted side, so rounding only widens the interval."""
    refuted, kept = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (refuted + kept) / 2
        if _Bet(middle, counts).evidence >= math.log(2 / alpha):
            refuted = middle
        else:
            kept = middle
    return refuted


class DifferenceSequence:
    """Differences from -1 to 1 as they come, and whether their interval has decided anything."""

    def __init__(self, alpha: float, margin: float | None = None) -> None:
        self._alpha, self._needed = alpha, math.log(2 / alpha)
        self._least: list[float] = []
        self._most: list[float] = []
        # Each is decided once all its bets are won: those that it is above, and below, a value.
        self._bets: dict[Decision, tuple[list[_Bet], list[_Bet]]] = {
            "better": ([_Bet(0.5)], []),
            "worse": ([], [_Bet(0.5)]),
        }
        if margin is not None:
            self._bets["within"] = ([_Bet((1 - margin) / 2)], [_Bet((1 - margin) / 2)])

    def add(self, least: float, most: float) -> None:
        """The two differ only where a result is missing: each bound takes its own worst case."""
        self._least.append(least)
        self._most.append(most)
        for above, below in self._bets.values():
            for bet in above:
                bet.add((1 + least) / 2)
            for bet in below:
                bet.add((1 - most) / 2)

    @property
    def problems(self) -> int:
        return len(self._least)

    @property
    def decision(self) -> Decision | None:
        for decision, (above, below) in self._bets.items():
            if all(bet.evidence >= self._needed for bet in above + below):
                return decision
        return None

    @property
    def forecast(self) -> float:
        """After how many problems in all it would decide, by a hopeful reading of these."""
        best = max(min(bet.best for bet in above + below) for above, below in self._bets.values())
        return self.problems * self._needed / best if best > 0 else math.inf

    def interval(self) -> tuple[float, float]:
        return SequenceTest(self._least, -1.0, self._most).interval(self._alpha)
