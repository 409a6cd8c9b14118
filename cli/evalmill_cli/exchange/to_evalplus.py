"""One cell's answers in EvalPlus's samples and results formats."""

import json
from collections.abc import Iterable
from itertools import groupby
from typing import BinaryIO

from evalmill.analysis.results import Side, answer
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord, SweepInfo


def write_samples(runs: Iterable[RunRecord], side: Side, file: BinaryIO) -> None:
    for run in runs:
        sample = {"task_id": run.problem, "solution": answer(run, side).code}
        file.write(json.dumps(sample).encode() + b"\n")


def write_results(
    info: SweepInfo, cell: Cell, runs: Iterable[RunRecord], side: Side, file: BinaryIO
) -> None:
    """One JSON object, written a problem at a time."""
    date = json.dumps(info.created[:16].replace("T", " "))
    digest = json.dumps(cell.benchmark_digest)
    file.write(f'{{"date": {date}, "hash": {digest}, "eval": {{'.encode())
    for place, (problem, its_runs) in enumerate(groupby(runs, lambda run: run.problem)):
        results = [_result(problem, answer(run, side)) for run in its_runs]
        file.write(f"{', ' if place else ''}{json.dumps(problem)}: {json.dumps(results)}".encode())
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
