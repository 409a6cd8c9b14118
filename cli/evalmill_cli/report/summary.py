"""Every figure of a report, worked out once for all its formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalmill.errors import InputError
from evalmill.statistics import Estimate, Gain
from evalmill.statistics.pass_at_k import DEFAULT_KS
from evalmill_cli.report.control import Control, Unavailable, resampling_control
from evalmill_cli.report.repairs import (
    AcceptedButWrong,
    accepted_but_wrong,
    pass_rate_by_attempt,
    repairs_by_kind,
)
from evalmill_cli.report.results import SUITES, CellResults, Side, Suite, answer, outcome
from evalmill_cli.report.scores import Figure, gain, score
from evalmill_cli.report.spend import Spend, spend_of_a_run
from evalmill_scheduler.store import SweepReader
from evalmill_scheduler.store.records import Cell, SweepInfo


@dataclass(frozen=True)
class Coverage:
    """How much of a cell is there. `fewest` and `most` count a covered problem's samples."""

    planned: int
    done: int
    failed: int
    degraded: int
    problems: int
    planned_problems: int
    fewest: int
    most: int
    failure_causes: Mapping[str, int]

    @property
    def missing(self) -> int:
        return self.planned - self.done

    @property
    def unfinished(self) -> int:
        return max(self.missing - self.failed, 0)


@dataclass(frozen=True)
class Scores:
    """The first attempts, or the harness's answers. `replies` are all that it took to get them."""

    pass_at: Mapping[Suite, Mapping[int, Figure[Estimate]]]
    accepted_but_wrong: Mapping[Suite, AcceptedButWrong]
    outcomes: Mapping[str, int]
    spend: Spend
    replies: int
    truncated: int | None


@dataclass(frozen=True)
class Findings:
    baseline: Scores
    harness: Scores
    gain: Mapping[Suite, Figure[Gain]]
    control: Control | Unavailable
    by_attempt: Mapping[Suite, Sequence[Estimate]]
    repairs: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class CellSummary:
    """`findings` is None until a run has finished."""

    cell: Cell
    max_attempts: int
    coverage: Coverage
    findings: Findings | None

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
    coverage = coverage_of(results)
    if not coverage.done:
        return CellSummary(results.cell, results.max_attempts, coverage, None)
    fitting = min(results.planned().values())
    ks = sorted({1, *(ks or (k for k in DEFAULT_KS if k <= fitting))})
    baseline = _scores(results, "baseline", ks)
    findings = Findings(
        baseline=baseline,
        harness=_scores(results, "harness", ks) if results.max_attempts > 1 else baseline,
        gain={suite: each for suite in SUITES if (each := gain(results, suite, comparisons))},
        control=resampling_control(results, comparisons),
        by_attempt={suite: pass_rate_by_attempt(results, suite) for suite in SUITES},
        repairs=repairs_by_kind(results),
    )
    return CellSummary(results.cell, results.max_attempts, coverage, findings)


def coverage_of(results: CellResults) -> Coverage:
    counts = [len(runs) for runs in results.runs.values()]
    planned = results.planned()
    return Coverage(
        planned=sum(planned.values()),
        done=sum(counts),
        failed=len(results.failures),
        degraded=sum(run.degraded for run in results.all_runs()),
        problems=len(counts),
        planned_problems=len(planned),
        fewest=min(counts, default=0),
        most=max(counts, default=0),
        failure_causes=dict(Counter(each.cause for each in results.failures).most_common()),
    )


def _scores(results: CellResults, side: Side, ks: Sequence[int]) -> Scores:
    runs = list(results.all_runs())
    attempts = 1 if side == "baseline" else None
    replies = [attempt.reply for run in runs for attempt in run.attempts[:attempts]]
    reasons_known = any(reply.finish_reason for reply in replies)
    return Scores(
        pass_at={
            suite: {k: each for k in ks if (each := score(results, side, suite, k))}
            for suite in SUITES
        },
        accepted_but_wrong={suite: accepted_but_wrong(results, side, suite) for suite in SUITES},
        outcomes=dict(Counter(outcome(answer(run, side)) for run in runs).most_common()),
        spend=spend_of_a_run(results, side),
        replies=len(replies),
        truncated=sum(reply.truncated for reply in replies) if reasons_known else None,
    )
