"""A sweep file, whose stored replies are graded again.

Only the grades change. What the validators said, and so which attempt was chosen, is history.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from evalmill.benchmarks import NAMED, Problem
from evalmill.benchmarks.catalogue import Catalogue, open_catalogue
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill_cli.grade.request import GradeRequest


def is_sweep_file(path: Path) -> bool:
    """Only a regular file is looked into: reading a pipe would use it up."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


class SweepSource:
    """`--benchmark` replaces the stored problems of each cell whose task ids it has."""

    def __init__(self, request: GradeRequest, reader: SweepReader, spool: Spool) -> None:
        self._reader, self._spool = reader, spool
        old = reader.info
        self.info = replace(old, origin="graded", grading=request.grading(old.grading))
        self._given = [open_catalogue(name) for name in request.benchmarks]
        self.benchmark_files = [each.path for each in self._given if each.path]
        self._distinct: dict[str, Problem] = {}
        self._problems: dict[int, dict[str, Problem]] = {}
        self._first_job: dict[int, int] = {}
        self.jobs: list[BatchItem] = []
        stored = reader.cells()
        for catalogue in self._given:
            if not any(_fits(catalogue, cell) for cell in stored):
                raise InputError(
                    f"{catalogue.name} does not have the problems of any cell of {reader.path}. "
                    "Leave --benchmark out to use the problems stored in the file."
                )
        self._cells = [self._read(cell) for cell in stored]
        self.failures = {cell.id: reader.failures(cell) for cell in stored}
        if not self.jobs:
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
        self._first_job[cell.id] = len(self.jobs)
        for run in self._reader.runs(cell):
            problem = problems[run.problem]
            for attempt in run.attempts:
                reply = self._spool.put(attempt.reply.text)
                continues = _continues(cell, attempt, stored.get(run.problem, problem))
                self.jobs.append(BatchItem(problem, reply, continues))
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
        jobs = (self.jobs[index] for index in range(self._first_job[cell.id], len(self.jobs)))
        for run in self._reader.runs(cell, texts=texts):
            attempts = (self._regraded(each, next(jobs), texts) for each in run.attempts)
            yield replace(run, attempts=tuple(attempts))

    def _regraded(self, attempt: AttemptRecord, job: BatchItem, texts: bool) -> AttemptRecord:
        grade = job.result
        if attempt.reply.truncated and not grade.plus:
            grade = replace(grade, kind="truncated")
        return replace(attempt, grade=grade, code=self._spool.get(job.code) if texts else "")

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
