"""Every figure of a report, worked out once for all its formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalmill.analysis import repairs
from evalmill.analysis.control import Control, Unavailable, resampling_control
from evalmill.analysis.costs import RunCost, cost_of_a_run
from evalmill.analysis.results import TIERS, CellResults, Coverage, Side, Tier, answer, outcome
from evalmill.analysis.scores import Figure, gain, score
from evalmill.errors import InputError
from evalmill.statistics import Estimate, Gain
from evalmill.statistics.estimates import DEFAULT_KS
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, SweepInfo


@dataclass(frozen=True)
class Scores:
    """The figures of first attempts, or of the harness's answers. `replies` are all it took."""

    pass_at: Mapping[Tier, Mapping[int, Figure[Estimate]]]
    accepted_but_wrong: Mapping[Tier, repairs.AcceptedButWrong]
    outcomes: Mapping[str, int]
    spend: RunCost
    replies: int
    truncated: int | None


@dataclass(frozen=True)
class CellFigures:
    baseline: Scores
    harness: Scores
    gain: Mapping[Tier, Figure[Gain]]
    control: Control | Unavailable
    by_attempt: Mapping[Tier, Sequence[Estimate]]
    repairs: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class CellSummary:
    """A cell's part of a report. `findings` is None until a run has finished."""

    cell: Cell
    max_attempts: int
    coverage: Coverage
    findings: CellFigures | None

    @property
    def repairs(self) -> bool:
        return self.max_attempts > 1


@dataclass(frozen=True)
class Summary:
    info: SweepInfo
    cells: Sequence[CellSummary]


def summarise_file(path: Path, ks: Sequence[int] = ()) -> Summary:
    with SweepReader(path) as reader:
        return summarise(reader.info, read_cells(reader), ks)


def read_cells(reader: SweepReader) -> list[CellResults]:
    return [CellResults.read(reader, cell) for cell in reader.cells()]


def summarise(info: SweepInfo, cells: Sequence[CellResults], ks: Sequence[int] = ()) -> Summary:
    """Each cell with repair is one more chance of a false gain, so all are corrected together."""
    most = max((count for cell in cells for count in cell.planned().values()), default=0)
    for k in ks:
        if not 1 <= k <= most:
            raise InputError(
                f"pass@{k} cannot be estimated: k goes from 1 to the number of samples, {most}."
            )
    comparisons = max(sum(cell.max_attempts > 1 for cell in cells), 1)
    return Summary(info, [_summarise_cell(cell, ks, comparisons) for cell in cells])


def _summarise_cell(results: CellResults, ks: Sequence[int], comparisons: int) -> CellSummary:
    coverage = results.coverage
    if not coverage.done:
        return CellSummary(results.cell, results.max_attempts, coverage, None)
    fitting = min(results.planned().values())
    ks = sorted({1, *(ks or (k for k in DEFAULT_KS if k <= fitting))})
    baseline = _scores(results, "baseline", ks)
    findings = CellFigures(
        baseline=baseline,
        harness=_scores(results, "harness", ks) if results.max_attempts > 1 else baseline,
        gain={tier: each for tier in TIERS if (each := gain(results, tier, comparisons))},
        control=resampling_control(results, comparisons),
        by_attempt={tier: repairs.pass_rate_by_attempt(results, tier) for tier in TIERS},
        repairs=repairs.repairs_by_kind(results),
    )
    return CellSummary(results.cell, results.max_attempts, coverage, findings)


def _scores(results: CellResults, side: Side, ks: Sequence[int]) -> Scores:
    runs = list(results.all_runs())
    attempts = 1 if side == "baseline" else None
    replies = [attempt.reply for run in runs for attempt in run.attempts[:attempts]]
    reasons_known = any(reply.finish_reason for reply in replies)
    return Scores(
        pass_at={
            tier: {k: each for k in ks if (each := score(results, side, tier, k))} for tier in TIERS
        },
        accepted_but_wrong={t: repairs.accepted_but_wrong(results, side, t) for t in TIERS},
        outcomes=dict(Counter(outcome(answer(run, side)) for run in runs).most_common()),
        spend=cost_of_a_run(results, side),
        replies=len(replies),
        truncated=sum(reply.truncated for reply in replies) if reasons_known else None,
    )
