"""Problems that cannot be trusted, and what the grading rules make of them."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalmill.analysis.results import CellResults, Side
from evalmill.analysis.scores import score
from evalmill.statistics import Estimate
from evalmill.sweepfile.records import TIERS, Cell, SweepInfo, Tier

RULES = {"authors": "the authors' rules", "fair": "fair rules"}
_SIDES: tuple[Side, ...] = ("baseline", "harness")

PassAt1 = Mapping[Side, Mapping[Tier, Estimate]]


@dataclass(frozen=True)
class Doubts:
    """The problems in doubt with their `causes`. `without` is None if no other has a run."""

    causes: Mapping[str, str]
    set_aside: bool
    counted: PassAt1
    without: PassAt1 | None


def rules_of(cell: Cell, info: SweepInfo) -> str:
    return (cell.grading or info.grading).rules


def causes_of(results: CellResults) -> dict[str, str]:
    return {
        problem: attempt.grade.doubt
        for problem, runs in results.runs.items()
        for run in runs
        for attempt in run.attempts
        if attempt.grade.doubt
    }


def sets_aside(rules: str) -> bool:
    return rules == "fair"


def doubts_of(results: CellResults, rules: str) -> Doubts | None:
    if not (causes := causes_of(results)):
        return None
    rest = results.without(causes)
    return Doubts(
        causes, sets_aside(rules), _pass_at_1(results), _pass_at_1(rest) if rest.runs else None
    )


def _pass_at_1(results: CellResults) -> PassAt1:
    return {
        side: {tier: each.estimate for tier in TIERS if (each := score(results, side, tier, 1))}
        for side in _SIDES
    }
