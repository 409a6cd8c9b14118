"""Repair against asking again, with the same checks and the same number of attempts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis.costs import mean_or_unknown, run_tokens
from evalmill.analysis.results import CellResults, answer, solved_share, solves
from evalmill.analysis.scores import Extremes, Figure, bounded
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate
from evalmill.statistics.resampling import Chances, resampling_chances
from evalmill.sweepfile.records import TIERS, RunRecord, Tier
from evalmill.verdict import Verdict

_ACCEPTED = Verdict(True)


@dataclass(frozen=True)
class Control:
    """The estimate for asking again, over the problems with enough runs. Tokens are a run's."""

    score: Mapping[Tier, Figure[Estimate]]
    gain: Mapping[Tier, Figure[Gain]]
    tokens: float | None
    repair_tokens: float | None


@dataclass(frozen=True)
class Unavailable:
    reason: str


def why_no_control(results: CellResults) -> Unavailable | None:
    attempts = results.max_attempts
    if attempts == 1:
        return Unavailable("there is only one attempt")
    if any(run.attempts[0].verdict is None for run in results.all_runs()):
        return Unavailable("the first attempts have no visible verdicts")
    if not any(len(runs) >= attempts for runs in results.runs.values()):
        return Unavailable(f"no problem has the {attempts} finished samples that it takes")
    return None


def resampling_control(results: CellResults, comparisons: int) -> Control | Unavailable:
    if unavailable := why_no_control(results):
        return unavailable
    attempts = results.max_attempts
    usable = {problem: runs for problem, runs in results.runs.items() if len(runs) >= attempts}
    chances = {
        problem: resampling_chances(_verdicts(runs), attempts) for problem, runs in usable.items()
    }
    scores, gains, anytime = {}, {}, bool(results.cell.stops)
    for tier in TIERS:
        expected = [_kept_solves(runs, chances[problem], tier) for problem, runs in usable.items()]
        repaired = [solved_share(runs, "harness", tier) for runs in usable.values()]
        differences = [repair - again for repair, again in zip(repaired, expected, strict=True)]
        score_extremes, gain_extremes = _extremes(results, tier, attempts)
        rate = estimate_rate(expected, anytime=anytime)
        scores[tier] = bounded(results, rate, score_extremes, 0.0)
        estimate = estimate_gain(differences, comparisons=comparisons, anytime=anytime)
        gains[tier] = bounded(results, estimate, gain_extremes, -1.0)
    return Control(
        scores,
        gains,
        mean_or_unknown(_drawn_tokens(runs, chances[problem]) for problem, runs in usable.items()),
        mean_or_unknown(mean_or_unknown(map(run_tokens, runs)) for runs in usable.values()),
    )


def _verdicts(runs: Iterable[RunRecord]) -> list[Verdict]:
    return [verdict for run in runs if (verdict := run.attempts[0].verdict) is not None]


def _kept_solves(runs: Sequence[RunRecord], chances: Chances, tier: Tier) -> float:
    pairs = zip(runs, chances.kept, strict=False)
    return min(1.0, math.fsum(kept for run, kept in pairs if solves(run.attempts[0], tier)))


def _drawn_tokens(runs: Sequence[RunRecord], chances: Chances) -> float | None:
    total = 0.0
    for run, drawn in zip(runs, chances.drawn, strict=True):
        if (tokens := run.attempts[0].usage.tokens) is None:
            return None
        total += drawn * tokens
    return total


def _extremes(
    results: CellResults, tier: Tier, attempts: int
) -> tuple[dict[str, Extremes], dict[str, Extremes]]:
    """Bounds on each problem's control and on the gain over it, whatever its missing runs are.

    A missing run sways the control most by being accepted, and so kept whenever it comes first.
    """
    scores, gains = {}, {}
    for problem, planned in results.planned().items():
        if planned < attempts or not (runs := results.runs.get(problem)):
            continue
        missing = planned - len(runs)
        chances = resampling_chances(_verdicts(runs) + [_ACCEPTED] * missing, attempts)
        worst = _kept_solves(runs, chances, tier)
        best = worst + math.fsum(chances.kept[len(runs) :])
        solved = sum(solves(answer(run, "harness"), tier) for run in runs)
        scores[problem] = Extremes(worst, best)
        gains[problem] = Extremes(solved / planned - best, (solved + missing) / planned - worst)
    return scores, gains
