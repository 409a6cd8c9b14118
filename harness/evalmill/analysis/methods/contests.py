"""One budget of a method against asking again, and against the others at the same tokens."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evalmill.analysis.methods.pools import AskingAgain
from evalmill.statistics import Gain
from evalmill.statistics.equal_tokens import Mix, Outcomes, at_best, gain_over, mean_of, mix_to_meet

Ruling = Literal["better", "worse", "unclear", "needs_samples"]


@dataclass(frozen=True)
class Contest:
    """Against asking again up to `tries` times, which gave `score` for `tokens`.

    It `ran_out` if it lacked the samples to spend as much as the method, and would have had
    something to spend them on. Then it had `samples` and needs at least `samples_needed`.
    """

    verdict: Ruling
    gain: Gain
    score: float
    tokens: float
    tries: float
    ran_out: bool
    samples: int
    samples_needed: int | None
    measured_by: str | None


@dataclass(frozen=True)
class Testing:
    """`anytime` is for a cell whose results chose where it ended."""

    comparisons: int
    anytime: bool

    def gain(self, own: Outcomes, other: Mix) -> Gain:
        return gain_over(own, other, comparisons=self.comparisons, anytime=self.anytime)


def against_control(own: Outcomes, control: AskingAgain, testing: Testing) -> Contest:
    """A method is better only if it would be whatever the samples that the control lacks."""
    mix, tries = control.meeting(own)
    gain, mean = testing.gain(own, mix), mean_of(mix.outcomes)
    verdict: Ruling = "better" if gain.direction > 0 else "worse" if gain.direction else "unclear"
    if verdict == "better" and mean.unseen and testing.gain(own, at_best(mix)).direction <= 0:
        verdict = "needs_samples"
    ran_out, needed = bool(mix.short and mean.unseen), None
    if ran_out:
        # No later try is asked for more often than the next one.
        first = tries.budgets[0]
        a_try = fmean(each.unseen * first[p].tokens for p, each in mix.outcomes.items())
        needed = tries.most + math.ceil(mix.short / a_try) if a_try else None
    made = min(mix.place + 1, len(tries.budgets) - 1)
    return Contest(
        verdict, gain, mean.score, mean.tokens, made, ran_out, tries.most, needed, tries.cell
    )


def rivals_tied(
    own: Outcomes, rivals: Mapping[str, Sequence[Outcomes]], testing: Testing
) -> list[str] | None:
    """The rivals that it cannot be told from, or None if one scores more for no more tokens.

    To win it must beat them all, so however many they are, that is one chance of a false claim.
    """
    best = {name: mix for name, line in rivals.items() if (mix := _best_within(own, line))}
    for mix in best.values():
        if fmean(own[p].score - each.score for p, each in mix.outcomes.items()) < -1e-12:
            return None
    return [name for name, mix in best.items() if testing.gain(own, mix).direction <= 0]


def _best_within(own: Outcomes, line: Sequence[Outcomes]) -> Mix | None:
    """A line may fall, so a cheaper budget of it counts too."""
    if (met := mix_to_meet(own, line)) is None:
        return None
    cheaper = (
        Mix({problem: budget[problem] for problem in met.outcomes}, place)
        for place, budget in enumerate(line[: math.ceil(met.place)])
    )
    return max((met, *cheaper), key=lambda mix: mean_of(mix.outcomes).score)
