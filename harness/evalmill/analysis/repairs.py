"""Where repair works, and what it cannot reach."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from evalmill.analysis.results import CellResults, Side, answer, candidate_answers, solves
from evalmill.statistics import Estimate, estimate_rate
from evalmill.sweepfile.records import AttemptRecord, RunRecord, Tier
from evalmill.sweepfile.run_journal import by_candidate

ACCEPTED_BUT_WRONG = "accepted_but_wrong"


@dataclass(frozen=True)
class AcceptedButWrong:
    """The `runs` among the `accepted` ones that fail. `rate` is their share of all, by problem."""

    runs: int
    accepted: int
    rate: Estimate


def accepted_but_wrong(results: CellResults, side: Side, tier: Tier) -> AcceptedButWrong:
    wrong = accepted = 0
    shares = []
    for runs in results.runs.values():
        answers = [each for run in runs if is_accepted(each := answer(run, side))]
        count = sum(not solves(each, tier) for each in answers)
        wrong, accepted = wrong + count, accepted + len(answers)
        shares.append(count / len(runs))
    rate = estimate_rate(shares, anytime=bool(results.cell.stops))
    return AcceptedButWrong(wrong, accepted, rate)


def pass_rate_by_attempt(results: CellResults, tier: Tier) -> tuple[Estimate, ...]:
    """The score that the harness would have had with one attempt, with two, and so on.

    Under selection it is the first candidate's: what a selector would have chosen is unknown.
    """

    def share(runs: Sequence[RunRecord], attempts: int) -> float:
        return sum(solves(answer_after(run, attempts), tier) for run in runs) / len(runs)

    problems, counts = results.runs.values(), range(1, results.max_attempts + 1)
    shares = ([share(runs, count) for runs in problems] for count in counts)
    return tuple(estimate_rate(each, anytime=bool(results.cell.stops)) for each in shares)


def repairs_by_kind(results: CellResults) -> dict[str, dict[str, int]]:
    """For each kind of error that was sent back, what the next attempt was. Commonest first."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for run in results.all_runs():
        for before, after in (pair for chain in by_candidate(run) for pair in pairwise(chain)):
            counts[_kind(before)][_kind(after)] += 1
    ranked = sorted(counts.items(), key=lambda item: -item[1].total())
    return {kind: dict(into.most_common()) for kind, into in ranked}


def is_accepted(attempt: AttemptRecord) -> bool:
    """Where no harness ran, the base tests stand for the visible checks."""
    return attempt.grade.base if attempt.verdict is None else attempt.verdict.passed


def _kind(attempt: AttemptRecord) -> str:
    if is_accepted(attempt):
        return "passed" if attempt.grade.plus else ACCEPTED_BUT_WRONG
    return (attempt.verdict or attempt.grade).kind


def answer_after(run: RunRecord, attempts: int) -> AttemptRecord:
    if attempts >= len(run.attempts) or run.attempts[attempts].candidate > 1:
        return candidate_answers(run)[0]
    # As in Fallback, the earliest of the best.
    return max(run.attempts[:attempts], key=lambda each: each.verdict.score if each.verdict else 0)
