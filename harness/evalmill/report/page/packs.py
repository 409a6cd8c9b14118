"""The traces of a page as a file, in small packs that it opens when one of them is asked for."""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from evalmill.analysis.results import CellResults, answer
from evalmill.errors import EvalmillError
from evalmill.report.page.traces import run_trace, thinking_room
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, RunRecord
from evalmill.wording import counted

# Neighbouring runs are much alike, so they pack well together.
RUNS_IN_A_PACK = 50
# For a page of several files. That of one file has all its traces.
BYTES_OF_TRACES = 50_000_000


@dataclass(frozen=True)
class CellRuns:
    """Where a cell's runs are. `telling` has each problem's first right and first wrong one."""

    path: Path
    created: str
    cell: Cell
    telling: Mapping[str, tuple[int, ...]]
    runs: int
    attempts: int

    @classmethod
    def of(cls, reader: SweepReader, results: CellResults) -> "CellRuns":
        telling = {}
        for problem, runs in results.runs.items():
            firsts = {answer(run, "harness").grade.plus: run.sample for run in reversed(runs)}
            telling[problem] = tuple(firsts.values())
        attempts = [len(run.attempts) for run in results.all_runs()]
        return cls(
            reader.path, reader.info.created, results.cell, telling, len(attempts), sum(attempts)
        )


class Packs:
    """Iterating gives the packs as HTML: the telling runs of each cell in turn, then the rest."""

    def __init__(self, cells: Mapping[int, CellRuns]) -> None:
        self._cells = cells
        self._bounded = len({each.path for each in cells.values()}) > 1
        self._room = thinking_room(sum(each.attempts for each in cells.values()))
        self._kept, self._telling_cells, self._full = 0, 0, False

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for telling in (True, False):
            for place, cell in self._cells.items():
                for runs, pack in _packs(place, self._traces(cell, telling)):
                    size += len(pack)
                    if self._bounded and size > BYTES_OF_TRACES:
                        self._full = True
                        return
                    self._kept += runs
                    yield pack
                self._telling_cells += telling

    @property
    def left_out(self) -> str:
        """What the packs lack, once they are written, or ""."""
        if not self._full:
            return ""
        runs, which = sum(each.runs for each in self._cells.values()), "every cell"
        if self._telling_cells < len(self._cells):
            which = f"{self._telling_cells:,} of {counted(len(self._cells), 'cell')}"
        return (
            f"A page of several files holds at most {BYTES_OF_TRACES / 1e6:g} MB of traces: here "
            f"those of {self._kept:,} of {counted(runs, 'run')}. "
            f"The best models come first, and {which} kept a right and a wrong answer to each "
            "problem that has them. The figures rest on all runs. For every trace, write the "
            "page of fewer files."
        )

    def _traces(self, runs: CellRuns, telling: bool) -> Iterator[tuple[int, int, object]]:
        rows = {problem: row for row, problem in enumerate(runs.cell.problems)}
        with SweepReader(runs.path) as reader:
            if reader.info.created != runs.created:
                raise EvalmillError(f"{runs.path} changed while it was being read. Try again.")
            for run in _telling(reader, runs) if telling else _others(reader, runs):
                yield rows[run.problem], run.sample, run_trace(run, runs.cell, self._room)


def _telling(reader: SweepReader, runs: CellRuns) -> Iterator[RunRecord]:
    for problem, samples in runs.telling.items():
        one = replace(runs.cell, problems=(problem,))
        yield from (run for sample in samples for run in reader.runs(one, sample=sample))


def _others(reader: SweepReader, runs: CellRuns) -> Iterator[RunRecord]:
    if runs.runs > sum(map(len, runs.telling.values())):
        for run in reader.runs(runs.cell):
            if run.sample not in runs.telling.get(run.problem, ()):
                yield run


def _packs(cell: int, traces: Iterator[tuple[int, int, object]]) -> Iterator[tuple[int, bytes]]:
    """Each says which cell and which rows it has traces of."""
    while some := list(islice(traces, RUNS_IN_A_PACK)):
        by_run = {f"{row}-{sample}": trace for row, sample, trace in some}
        packed = zlib.compress(json.dumps(by_run, separators=(",", ":")).encode())
        where = f'data-cell="{cell}" data-first="{some[0][0]}" data-last="{some[-1][0]}"'
        yield (
            len(some),
            b'<script type="text/plain" %b>%b</script>\n'
            % (where.encode(), base64.b64encode(packed)),
        )
