"""A sweep file, whose stored replies are graded again.

Only the grades change. What the validators said, and so which attempt was chosen, is history.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace

from evalmill.benchmarks import NAMED, Problem
from evalmill.benchmarks.catalogue import Catalogue, open_catalogue
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill_cli.grade.request import GradeRequest


class SweepSource:
    """A sweep's replies to grade. `--benchmark` replaces the problems of cells whose ids it has."""

    def __init__(self, request: GradeRequest, reader: SweepReader, spool: Spool) -> None:
        self._reader, self._spool = reader, spool
        old = reader.info
        self.info = replace(old, origin="graded", grading=request.grading(old.grading))
        self._given = [open_catalogue(name) for name in request.benchmarks]
        self.benchmark_files = [each.path for each in self._given if each.path]
        self._distinct: dict[str, Problem] = {}
        self._problems: dict[int, dict[str, Problem]] = {}
        self._first_item: dict[int, int] = {}
        self.items: list[BatchItem] = []
        stored = reader.cells()
        for catalogue in self._given:
            if not any(_fits(catalogue, cell) for cell in stored):
                raise InputError(
                    f"{catalogue.name} does not have the problems of any cell of {reader.path}. "
                    "Leave --benchmark out to use the problems stored in the file."
                )
        own = (replace(c, grading=c.grading and request.grading(c.grading)) for c in stored)
        self._cells = list(map(self._read, own))
        self.failures = {cell.id: reader.failures(cell, stale=True) for cell in stored}
        if not self.items:
            raise InputError(f"{reader.path} has no finished run to grade. Run the sweep first.")

    def _read(self, cell: Cell) -> Cell:
        catalogue = next((each for each in self._given if _fits(each, cell)), None)
        found = (self._reader.problem(cell, task_id) for task_id in cell.problems)
        problems = stored = {each.task_id: self._shared(each) for each in found if each}
        if catalogue is None and len(stored) < len(cell.problems):
            catalogue = self._named_by(cell)
        if catalogue is not None:
            problems = {task_id: catalogue.problems[task_id]() for task_id in cell.problems}
            cell = replace(
                cell,
                benchmark=catalogue.name,
                benchmark_digest=catalogue.whole().digest,
                benchmark_size=len(catalogue.problems),
            )
        self._problems[cell.id] = problems
        grader = (cell.environment, cell.grading or self.info.grading)
        self._first_item[cell.id] = len(self.items)
        for run in self._reader.runs(cell, stale=True):
            problem = problems[run.problem]
            for attempt in run.attempts:
                reply = self._spool.put(attempt.reply.text)
                continues = _continues(cell, attempt, stored.get(run.problem, problem))
                ended = attempt.reply.finish_reason
                self.items.append(BatchItem(problem, reply, continues, grader, ended))
        return cell

    def _shared(self, problem: Problem) -> Problem:
        """One copy in memory, however many cells have the problem."""
        return self._distinct.setdefault(problem.digest, problem)

    def _named_by(self, cell: Cell) -> Catalogue:
        # The file may be someone else's, so it can name a built-in benchmark but never a path.
        if cell.benchmark in NAMED and _fits(catalogue := open_catalogue(cell.benchmark), cell):
            return catalogue
        raise InputError(
            f"{self._reader.path} does not hold the problems of {cell.benchmark}. "
            "Give them with --benchmark."
        )

    def cells(self) -> list[Cell]:
        return self._cells

    def problems(self, cell: Cell) -> list[Problem]:
        return list(self._problems[cell.id].values())

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]:
        items = (self.items[index] for index in range(self._first_item[cell.id], len(self.items)))
        for run in self._reader.runs(cell, texts=texts, stale=True):
            attempts = (self._regraded(each, next(items), texts) for each in run.attempts)
            yield replace(run, attempts=tuple(attempts))

    def _regraded(self, attempt: AttemptRecord, item: BatchItem, texts: bool) -> AttemptRecord:
        return replace(attempt, grade=item.result, code=self._spool.get(item.code) if texts else "")

    def verdict_lines(self) -> Iterator[dict[str, object]]:
        for cell in self._cells:
            for run in self.runs(cell, texts=False):
                for attempt in run.attempts:
                    place = {"cell": cell.label, "sample": run.sample, "attempt": attempt.number}
                    yield {"task_id": run.problem, **asdict(attempt.grade), **place}


def _fits(catalogue: Catalogue, cell: Cell) -> bool:
    return all(task_id in catalogue.problems for task_id in cell.problems)


def _continues(cell: Cell, attempt: AttemptRecord, problem: Problem) -> bool:
    return cell.model.api == "completions" if cell.model else attempt.prompt == problem.prompt
