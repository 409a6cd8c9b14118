"""The control that repair has to beat, worked out from one problem's first attempts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from evalmill.statistics.equal_tokens import Outcome
from evalmill.verdict import Verdict


@dataclass(frozen=True)
class Chances:
    """Each sample's chance of being asked for, and of being the answer."""

    drawn: tuple[float, ...]
    kept: tuple[float, ...]


def resampling_chances(verdicts: Sequence[Verdict], attempts: int) -> Chances:
    """Draw samples without replacement until one passes, at most `attempts`, else keep the best.

    The order is random, so the first that passes is any of those that pass with equal chance,
    and the earliest of the best, which Fallback keeps, is any of those that share its score.
    """
    size = len(verdicts)
    if not 1 <= attempts <= size:
        raise ValueError(f"{attempts} attempts cannot be drawn from {size} samples.")

    def all_among(some: int, draws: int) -> float:
        return math.comb(some, draws) / math.comb(size, draws)

    tied: defaultdict[float, int] = defaultdict(int)
    for verdict in verdicts:
        if not verdict.passed:
            tied[verdict.score] += 1
    kept_with_score, failing = {}, 0
    for score, count in sorted(tied.items()):
        is_best = all_among(failing + count, attempts) - all_among(failing, attempts)
        kept_with_score[score] = is_best / count
        failing += count

    if_passing = (1 - all_among(failing, attempts)) / max(size - failing, 1)
    failed_draws = math.fsum(all_among(failing, draws) for draws in range(1, attempts + 1))
    if_failing = failed_draws / max(failing, 1)
    return Chances(
        drawn=tuple(if_passing if verdict.passed else if_failing for verdict in verdicts),
        kept=tuple(
            if_passing if verdict.passed else kept_with_score[verdict.score] for verdict in verdicts
        ),
    )


class Sample(NamedTuple):
    verdict: Verdict
    solves: bool
    tokens: float


def resampling_outcomes(samples: Sequence[Sample]) -> list[Outcome]:
    """What those draws give with one attempt, with two, and so on until the samples run out.

    One more outcome follows, for any number of attempts beyond. A pool can hold a thousand samples,
    so each number of attempts builds on the one before.
    """
    size, accepted = len(samples), [each for each in samples if each.verdict.passed]
    failing = [each for each in samples if not each.verdict.passed]

    def all_among(some: int) -> list[float]:
        chances = [1.0]
        for drawn in range(size):
            chances.append(chances[-1] * max(some - drawn, 0) / (size - drawn))
        return chances[1:]

    kept_right = [0.0] * size
    for score in {each.verdict.score for each in failing if each.solves}:
        tied = [each.solves for each in failing if each.verdict.score == score]
        worse = sum(each.verdict.score < score for each in failing)
        chances = zip(kept_right, all_among(worse + len(tied)), all_among(worse), strict=True)
        kept_right = [right + (among - below) * fmean(tied) for right, among, below in chances]

    solves = fmean([each.solves for each in accepted] or [0])
    last, earlier = (fmean([each.tokens for each in some] or [0]) for some in (accepted, failing))
    outcomes, failed_draws = [], 0.0
    for none, right in zip(all_among(len(failing)), kept_right, strict=True):
        failed_draws += none
        tokens = (1 - none) * last + failed_draws * earlier
        outcomes.append(Outcome(min((1 - none) * solves + right, 1.0), tokens))
    return [*outcomes, outcomes[-1]._replace(unseen=none - right)]
