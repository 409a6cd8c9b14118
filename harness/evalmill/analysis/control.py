"""A harness against asking again, with the same checks and the same number of attempts.

Every candidate's first attempt is a draw, and every candidate's attempts count towards that number.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis.conduct import Conduct
from evalmill.analysis.costs import less, mean_or_unknown, mean_tokens
from evalmill.analysis.results import CellResults, answer, solved_share, solves
from evalmill.analysis.scores import Extremes, Figure, bounded
from evalmill.reply import Usage
from evalmill.settings import HarnessSettings
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate
from evalmill.statistics.resampling import Chances, resampling_chances
from evalmill.sweepfile.records import TIERS, AttemptRecord, RunRecord, Tier
from evalmill.sweepfile.run_journal import by_candidate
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
    if results.conduct.is_plain:
        return Unavailable("there is only one attempt")
    if any(each.verdict is None for each in _draws(results.all_runs())):
        return Unavailable("the first attempts have no visible verdicts")
    if not any(len(runs) >= attempts for runs in results.runs.values()):
        return Unavailable(f"no problem has the {attempts} finished samples that it takes")
    return None


def resampling_control(results: CellResults, comparisons: int) -> Control | Unavailable:
    if unavailable := why_no_control(results):
        return unavailable
    conduct = results.conduct
    attempts = conduct.max_attempts * conduct.candidates
    usable = {p: runs for p, runs in results.runs.items() if len(runs) >= conduct.max_attempts}
    draws = {problem: _draws(runs) for problem, runs in usable.items()}
    chances = {p: resampling_chances(_verdicts(some), attempts) for p, some in draws.items()}
    scores, gains, anytime = {}, {}, bool(results.cell.stops)
    for tier in TIERS:
        expected = [_kept_solves(some, chances[problem], tier) for problem, some in draws.items()]
        repaired = [solved_share(runs, "harness", tier) for runs in usable.values()]
        differences = [repair - again for repair, again in zip(repaired, expected, strict=True)]
        score_extremes, gain_extremes = _extremes(results, tier)
        rate = estimate_rate(expected, anytime=anytime)
        scores[tier] = bounded(results, rate, score_extremes, 0.0)
        estimate = estimate_gain(differences, comparisons=comparisons, anytime=anytime)
        gains[tier] = bounded(results, estimate, gain_extremes, -1.0)
    prepares = _checks_may_prepare(conduct)
    return Control(
        scores,
        gains,
        mean_or_unknown(_drawn_tokens(runs, chances[p], prepares) for p, runs in usable.items()),
        mean_or_unknown(map(mean_tokens, usable.values())),
    )


def _checks_may_prepare(conduct: Conduct) -> bool:
    """Written tests are the validators', unless only a selector or a repair can have used them."""
    harness = conduct.cell.harness or HarnessSettings()
    own = any(part not in ("base-tests", "hidden-tests") for part in harness.validators)
    return own and (conduct.repairs or conduct.selects_by_verdict)


def _draws(runs: Iterable[RunRecord]) -> list[AttemptRecord]:
    return [chain[0] for run in runs for chain in by_candidate(run)]


def _verdicts(draws: Iterable[AttemptRecord]) -> list[Verdict]:
    return [each.verdict for each in draws if each.verdict is not None]


def _kept_solves(draws: Sequence[AttemptRecord], chances: Chances, tier: Tier) -> float:
    pairs = zip(draws, chances.kept, strict=False)
    return min(1.0, math.fsum(kept for each, kept in pairs if solves(each, tier)))


def _drawn_tokens(runs: Sequence[RunRecord], chances: Chances, prepares: bool) -> float | None:
    """A draw costs its reply and its checks. What is made once a problem is paid for once."""

    def of_calls(run: RunRecord, attempt: int, *nodes: str) -> Usage:
        calls = (call for call in run.calls if call.attempt == attempt and call.node in nodes)
        return sum((call.reply.usage for call in calls), Usage())

    total = mean_or_unknown(of_calls(run, 1, "Prepare").tokens for run in runs) if prepares else 0
    draws = ((run, each) for run in runs for each in _draws([run]))
    for (run, each), drawn in zip(draws, chances.drawn, strict=True):
        others = of_calls(run, each.number, "Prepare", "Repair", "Select")
        if total is None or (tokens := less(each.usage, others).tokens) is None:
            return None
        total += drawn * tokens
    return total


def _extremes(results: CellResults, tier: Tier) -> tuple[dict[str, Extremes], dict[str, Extremes]]:
    """Bounds on each problem's control and on the gain over it, whatever its missing runs are.

    A missing run sways the control most by being accepted, and so kept whenever it comes first.
    """
    scores, gains = {}, {}
    attempts, candidates = results.max_attempts, results.conduct.candidates
    for problem, planned in results.planned().items():
        if planned < attempts or not (runs := results.runs.get(problem)):
            continue
        missing = planned - len(runs)
        draws = _draws(runs)
        verdicts = _verdicts(draws) + [_ACCEPTED] * missing * candidates
        chances = resampling_chances(verdicts, attempts * candidates)
        worst = _kept_solves(draws, chances, tier)
        best = worst + math.fsum(chances.kept[len(draws) :])
        solved = sum(solves(answer(run, "harness"), tier) for run in runs)
        scores[problem] = Extremes(worst, best)
        gains[problem] = Extremes(solved / planned - best, (solved + missing) / planned - worst)
    return scores, gains
