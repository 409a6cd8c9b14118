"""The control that repair has to beat, worked out from one problem's first attempts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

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
