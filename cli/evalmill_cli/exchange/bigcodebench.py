"""BigCodeBench's eval_results files, in and out."""

import re
from collections.abc import Iterable
from typing import Any, BinaryIO

from pydantic import JsonValue

from evalmill.analysis.results import Side, answer
from evalmill.benchmarks import Problem
from evalmill.benchmarks.shapes.bigcodebench import calibration
from evalmill.errors import InputError
from evalmill.files.json_records import brief
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.verdict import Grade
from evalmill.wording import clip
from evalmill_cli.exchange.published import Published, checked_id, graded
from evalmill_cli.exchange.to_evalplus import write_by_problem
from evalmill_cli.formats.answers import printable

_SIZES = {"full": 1140, "hard": 148}
_KINDS = {"pass": "passed", "fail": "rejected", "timeout": "timeout"}
_LONGEST_DETAIL = 600
# Only the file's name, as its tools make it, tells the split and the subset.
_NAME = re.compile(r"--bigcodebench(-hard)?-(complete|instruct)--")
# Its grader puts the task's imports and an empty function before each solution.
_CALIBRATION = "\n    pass\n"
_CALIBRATED = re.compile(rf"\A(?:(?!def task_func).*\n)*(?=def task_func)(?:.+\n)+{_CALIBRATION}")


def is_results(document: dict[str, Any]) -> bool:
    """Its files have the shape of EvalPlus's, with one status where those have two."""
    firsts = (task[0] for task in document["eval"].values() if task and isinstance(task, list))
    first = next(firsts, None)
    return isinstance(first, dict) and "status" in first and "base_status" not in first


def read_results(document: dict[str, Any], source: str, name: str) -> Published:
    answers = {}
    for task_id, task in document["eval"].items():
        place = f"{source}, {checked_id(task_id, source)}"
        if not isinstance(task, list):
            raise InputError(f"{place}: expected a list of results, not {brief(task)}.")
        answers[task_id] = [_attempt(each, f"{place}, sample {n}") for n, each in enumerate(task)]
    options: dict[str, JsonValue] = {}
    subset = "full"
    if named := _NAME.search(name):
        subset = "hard" if named[1] else "full"
        options = {"split": named[2], "subset": subset}
    date = printable(document.get("date"))
    return Published("bigcodebench", answers, _SIZES[subset], date, "", ("plus",), options)


def _attempt(result: object, place: str) -> AttemptRecord:
    if not isinstance(result, dict):
        raise InputError(f"{place}: expected an object with a status, not {brief(result)}.")
    status, code = result.get("status"), result.get("solution") or ""
    if not isinstance(status, str) or not (kind := _KINDS.get(status.strip().lower())):
        raise InputError(f"{place}: status must be pass, fail or timeout, not {brief(status)}.")
    if not isinstance(code, str):
        raise InputError(f"{place}: solution must be a string, not {brief(code)}.")
    passed = kind == "passed"
    grade = Grade(passed, passed, kind, "" if passed else _reason(status, result.get("details")))
    return graded(_CALIBRATED.sub("", code), code, grade)


def _reason(status: str, details: object) -> str:
    reason = f"BigCodeBench gave it the status {status}"
    if not details or not isinstance(details, dict):
        return f"{reason}."
    test, detail = next(iter(details.items()))
    return f"{reason}, in {clip(f'{test}: {detail}'.strip(), _LONGEST_DETAIL)}"


def write_results(reader: SweepReader, cell: Cell, side: Side, file: BinaryIO) -> None:
    def results(task_id: str, runs: Iterable[RunRecord]) -> object:
        return _results(runs, side, reader.problem(cell, task_id))

    write_by_problem(reader, cell, file, results)


def _results(runs: Iterable[RunRecord], side: Side, problem: Problem | None) -> list[JsonValue]:
    # An imported sweep has no problems, and its code has the prefix already.
    prefix = calibration(problem) if problem else ""
    results: list[JsonValue] = []
    for run in runs:
        attempt = answer(run, side)
        grade = attempt.grade
        status = "pass" if grade.plus else "timeout" if grade.kind == "timeout" else "fail"
        results.append(
            {
                "task_id": run.problem,
                "solution": prefix + attempt.code,
                "status": status,
                # Its grader has this key for a failure that belongs to no one test.
                "details": {"ALL": grade.reason} if status == "fail" else {},
            }
        )
    return results
