"""Two ways of spending tokens, compared where they spend the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from evalmill.statistics.estimates import Corrected, Gain, estimate_gain

_ROUNDING = 1e-9


class Outcome(NamedTuple):
    """What a run of one problem gives on average.

    `unseen` is its chance of a wrong answer that more samples, had there been any, might have
    put right.
    """

    score: float
    tokens: float
    unseen: float = 0.0


Outcomes = Mapping[str, Outcome]


@dataclass(frozen=True)
class Mix:
    """Some runs at one of a method's budgets, and the rest at the next.

    `place` counts those budgets from 0. `slope` is the score that a further token buys there.
    It is `short` by the tokens that even the last budget does not spend.
    """

    outcomes: Outcomes
    place: float
    slope: float = 0.0
    short: float = 0.0


def mean_of(outcomes: Outcomes) -> Outcome:
    return Outcome(*map(fmean, zip(*outcomes.values(), strict=True)))


def mix_to_meet(own: Outcomes, budgets: Sequence[Outcomes]) -> Mix | None:
    """The mix of rising `budgets` with the mean tokens of `own`, on the problems that all have."""
    problems = [p for p in own if all(p in budget for budget in budgets)]
    if not problems:
        return None
    wanted = fmean(own[p].tokens for p in problems)
    lower: Outcomes = {}
    for place, budget in enumerate(budgets):
        upper = {p: budget[p] for p in problems}
        high = mean_of(upper)
        if high.tokens < wanted * (1 - _ROUNDING):
            lower = upper
        elif not lower:
            return Mix(upper, place)
        else:
            low = mean_of(lower)
            weight = min((wanted - low.tokens) / (high.tokens - low.tokens), 1.0)
            mixed = {p: _between(lower[p], upper[p], weight) for p in problems}
            slope = (high.score - low.score) / (high.tokens - low.tokens)
            return Mix(mixed, place - 1 + weight, max(slope, 0.0))
    return Mix(lower, len(budgets) - 1, short=wanted - high.tokens)


def at_best(mix: Mix) -> Mix:
    """As if every run that lacked a sample had been solved by the next, at no cost."""
    best = {p: Outcome(each.score + each.unseen, each.tokens) for p, each in mix.outcomes.items()}
    return replace(mix, outcomes=best)


def gain_over(own: Outcomes, mix: Mix, *, comparisons: int = 1, anytime: bool = False) -> Gain:
    """The score of `own` less that of the mix, paired by problem.

    The mix was fitted to these problems' tokens. So each problem's surplus of tokens is charged at
    the mix's slope (the delta method), which leaves the mean as it is and corrects its spread.
    """
    pairs = [(own[problem], other) for problem, other in mix.outcomes.items()]
    plain = [a.score - b.score for a, b in pairs]
    surplus = [a.tokens - b.tokens for a, b in pairs]
    centre = fmean(surplus)
    values = [d - mix.slope * (more - centre) for d, more in zip(plain, surplus, strict=True)]
    # The test takes values from -1 to 1.
    span = max(1.0, *map(abs, values))
    gain = estimate_gain([each / span for each in values], comparisons=comparisons, anytime=anytime)

    def back(value: float) -> float:
        return math.copysign(min(abs(value) * span, 1.0), value)

    wide = gain.corrected
    return Gain(
        mean=back(gain.mean),
        se=gain.se and gain.se * span,
        low=back(gain.low),
        high=back(gain.high),
        problems=gain.problems,
        p_value=gain.p_value,
        won=sum(each > _ROUNDING for each in plain),
        lost=sum(each < -_ROUNDING for each in plain),
        detectable=back(gain.detectable),
        corrected=Corrected(comparisons, back(wide.low), back(wide.high), wide.p_value),
    )


def _between(low: Outcome, high: Outcome, weight: float) -> Outcome:
    return Outcome(*(a + weight * (b - a) for a, b in zip(low, high, strict=True)))
