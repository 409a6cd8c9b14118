"""How far a sweep is, kept by problem so that its size does not grow with the samples."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import fmean

from evalmill_scheduler.status import CellStatus, FailureGroup, RunCounts, ShardStatus
from evalmill_scheduler.store.ledger import Ledger
from evalmill_scheduler.store.plan import RunId
from evalmill_scheduler.store.records import Cell, RunRecord

SHARDS_IN_A_CELL = 10


@dataclass(slots=True)
class _Tally:
    shard: int
    done: int = 0
    failed: int = 0
    baseline: int = 0
    harness: int = 0


@dataclass(frozen=True)
class Shard:
    """All the samples of some neighbouring problems of a cell."""

    number: int
    cell: Cell
    problems: tuple[str, ...]


class Progress:
    def __init__(self, ledger: Ledger, cells: Sequence[Cell]) -> None:
        self._cells = cells
        self.samples = max((cell.samples or 0 for cell in cells), default=0)
        self.shards = _cut_into_shards(cells)
        self._tallies = {
            (shard.cell.id, problem): _Tally(shard.number)
            for shard in self.shards
            for problem in shard.problems
        }
        self.total, self.done, self.failed = self.samples * len(self._tallies), 0, 0
        self._causes: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._examples: dict[str, str] = {}
        for cell in cells:
            for problem, *counts in ledger.done_by_problem(cell.id, self.samples):
                self._add_done(cell.id, problem, *counts)
        for failure in ledger.failed_by_problem(self.samples):
            self.add_failed(*failure)

    def add_run(self, cell: int, run: RunRecord) -> None:
        first, chosen = run.attempts[0], run.attempts[run.chosen - 1]
        self._add_done(cell, run.problem, 1, first.grade.plus, chosen.grade.plus)

    def _add_done(self, cell: int, problem: str, runs: int, baseline: int, harness: int) -> None:
        if tally := self._tallies.get((cell, problem)):
            self.done += runs
            tally.done += runs
            tally.baseline += baseline
            tally.harness += harness

    def add_failed(self, cell: int, problem: str, cause: str, runs: int, detail: str) -> None:
        if tally := self._tallies.get((cell, problem)):
            self.failed += runs
            tally.failed += runs
            self._causes[cause][tally.shard] += runs
            self._examples.setdefault(cause, detail)

    def has_runs_left(self, cell: int, problem: str) -> bool:
        tally = self._tallies.get((cell, problem))
        return tally is not None and tally.done + tally.failed < self.samples

    def counts(self, running: int) -> RunCounts:
        return _counts(self.total, self.done, self.failed, running)

    def cell_statuses(self, running: Iterable[RunId]) -> list[CellStatus]:
        busy = Counter(run.cell for run in running)
        statuses = []
        for cell in self._cells:
            tallies = [self._tallies[cell.id, problem] for problem in cell.problems]
            begun = [tally for tally in tallies if tally.done]
            baseline = [tally.baseline / tally.done for tally in begun]
            harness = [tally.harness / tally.done for tally in begun]
            statuses.append(
                CellStatus(
                    label=cell.label,
                    model=cell.model.name if cell.model else "",
                    runs=self._sum(tallies, busy[cell.id]),
                    baseline_pass_rate=fmean(baseline) if begun else None,
                    harness_pass_rate=fmean(harness) if begun else None,
                )
            )
        return statuses

    def shard_statuses(self, running: Iterable[RunId]) -> list[ShardStatus]:
        busy = Counter(self._tallies[run.cell, run.problem].shard for run in running)
        return [
            ShardStatus(
                number=shard.number,
                cell=shard.cell.label,
                first_problem=shard.problems[0],
                last_problem=shard.problems[-1],
                runs=self._sum(
                    [self._tallies[shard.cell.id, problem] for problem in shard.problems],
                    busy[shard.number],
                ),
            )
            for shard in self.shards
        ]

    def failures(self) -> list[FailureGroup]:
        groups = [
            FailureGroup(
                cause=cause, runs=runs.total(), shards=sorted(runs), example=self._examples[cause]
            )
            for cause, runs in self._causes.items()
        ]
        return sorted(groups, key=lambda group: -group.runs)

    def _sum(self, tallies: Sequence[_Tally], running: int) -> RunCounts:
        done, failed = sum(t.done for t in tallies), sum(t.failed for t in tallies)
        return _counts(self.samples * len(tallies), done, failed, running)


def _counts(total: int, done: int, failed: int, running: int) -> RunCounts:
    waiting = total - done - failed - running
    return RunCounts(total=total, done=done, failed=failed, running=running, waiting=waiting)


def _cut_into_shards(cells: Sequence[Cell]) -> list[Shard]:
    numbers, shards = count(1), []
    for cell in cells:
        size = math.ceil(len(cell.problems) / SHARDS_IN_A_CELL)
        for start in range(0, len(cell.problems), size):
            shards.append(Shard(next(numbers), cell, cell.problems[start : start + size]))
    return shards
