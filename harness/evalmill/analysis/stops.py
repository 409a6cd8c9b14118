"""Cells that a [stop] table ended early: what was decided, and which of their runs are a sample.

Their results chose where they ended, so an interval of fixed size does not hold for them. Take
`on_prefix` or `common_prefix`, and estimate with `anytime=True`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Protocol

from evalmill.analysis import formatting
from evalmill.analysis.labels import row_of
from evalmill.analysis.results import CellResults, Coverage, planned_runs
from evalmill.sweepfile.records import Cell, Stop, SweepInfo, cell_key, shuffled
from evalmill.wording import counted


class EndedRuns(Protocol):
    """A cell's finished runs by problem, and a problem for each failed run."""

    @property
    def cell(self) -> Cell: ...
    @property
    def done(self) -> Mapping[str, int]: ...
    @property
    def failed(self) -> Sequence[str]: ...


def stop_between(a_info: SweepInfo, a: Cell, b_info: SweepInfo, b: Cell) -> Stop | None:
    """B less A, if either was stopped against the other. It is of the harness's pass@1 (plus)."""
    a_key, b_key = cell_key(a_info, a), cell_key(b_info, b)
    for stop in b.stops:
        if stop.against_key == a_key and not stop.regraded:
            return stop
    for stop in a.stops:
        if stop.against_key == b_key and not stop.regraded:
            return stop.mirrored(row_of(a), a_key)
    return None


def finished_prefix(results: EndedRuns) -> list[str]:
    """A stopped cell's problems in shuffled order, up to the first with a run that did not end."""
    return list(takewhile(_ended(results).__contains__, order_of(results.cell)))


def order_of(stopped: Cell) -> list[str]:
    stop = stopped.stops[0]
    return shuffled(stop.seed, stop.shuffled_as or stopped.benchmark, stopped.problems)


def on_prefix(results: CellResults) -> CellResults:
    """Without the runs that ended out of turn: quick answers are not a fair sample."""
    if not results.cell.stops:
        return results
    rest = results.without(set(results.cell.problems).difference(finished_prefix(results)))
    return replace(rest, cell=replace(rest.cell, benchmark_size=results.cell.benchmark_size))


def common_prefix(a: CellResults, b: CellResults) -> list[str]:
    """The problems on which to compare two cells, of which at least one was stopped."""
    stopped, other = (b, a) if b.cell.stops else (a, b)
    planned, ended = other.planned(), _ended(other)
    shared = (problem for problem in finished_prefix(stopped) if problem in planned)
    return [p for p in takewhile(ended.__contains__, shared) if p in a.runs and p in b.runs]


def _ended(counts: EndedRuns) -> set[str]:
    left = Counter(planned_runs(counts.cell, counts.done, counts.failed))
    left.subtract(counts.done)
    left.subtract(counts.failed)
    return {problem for problem, runs in left.items() if runs <= 0}


def stop_verdict(stop: Stop) -> str:
    """Such as "surely better than shipped"."""
    if stop.verdict == "within":
        return f"surely within {stop.margin:g} of {stop.against}"
    return f"surely {stop.verdict} than {stop.against}"


def stop_evidence(stop: Stop) -> str:
    low, high = formatting.interval(stop.low, stop.high, sign=True)
    text = f"pass@1 differs by {formatting.signed(stop.mean)}, "
    text += f"{100 * (1 - stop.alpha):g}% confidence sequence {low} to {high}"
    if stop.comparisons > 1:
        text += f", corrected for {stop.comparisons} comparisons"
    return text


def stop_sentence(stop: Stop) -> str:
    then = " That was before its replies were graded again." * stop.regraded
    after = counted(stop.problems, "problem")
    return f"Stopped early: {stop_verdict(stop)} after {after} ({stop_evidence(stop)}).{then}"


def stop_json(stop: Stop) -> dict[str, object]:
    inner = ("against_key", "seed", "shuffled_as")
    return {key: value for key, value in asdict(stop).items() if key not in inner}


def skipped_runs(cell: Cell, coverage: Coverage) -> str:
    return (
        f"The stop skipped {coverage.skipped:,} of {counted(coverage.planned, 'run')}, so this is "
        f"not a score on the whole of {cell.benchmark}. To get one, remove [stop] and run it again."
    )
