"""One cell's answers in EvalPlus's samples and results formats."""

import json
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import BinaryIO

from evalmill.analysis.results import Side, answer
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord


def write_samples(reader: SweepReader, cell: Cell, side: Side, file: BinaryIO) -> None:
    for run in reader.runs(cell):
        sample = {"task_id": run.problem, "solution": answer(run, side).code}
        file.write(json.dumps(sample).encode() + b"\n")


def write_results(reader: SweepReader, cell: Cell, side: Side, file: BinaryIO) -> None:
    def results(problem: str, runs: Iterable[RunRecord]) -> object:
        return [_result(problem, answer(run, side)) for run in runs]

    write_by_problem(reader, cell, file, results, hash=cell.benchmark_digest)


def write_by_problem(
    reader: SweepReader,
    cell: Cell,
    file: BinaryIO,
    results: Callable[[str, Iterable[RunRecord]], object],
    **head: str,
) -> None:
    """The object with "date" and "eval", which BigCodeBench writes too."""
    opening = json.dumps({"date": reader.info.created[:16].replace("T", " "), **head})
    file.write(f'{opening[:-1]}, "eval": {{'.encode())
    for place, (problem, runs) in enumerate(groupby(reader.runs(cell), lambda run: run.problem)):
        listed = json.dumps(results(problem, runs))
        file.write(f"{', ' if place else ''}{json.dumps(problem)}: {listed}".encode())
    file.write(b"}}\n")


def _result(problem: str, attempt: AttemptRecord) -> dict[str, object]:
    grade = attempt.grade
    failure = "timeout" if grade.kind == "timeout" else "fail"
    return {
        "task_id": problem,
        "solution": attempt.code,
        "base_status": "pass" if grade.base else failure,
        "plus_status": "pass" if grade.plus else failure,
        "base_fail_tests": [],
        "plus_fail_tests": [],
    }
