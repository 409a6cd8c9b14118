"""LiveCodeBench's eval_all files, in and out."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, BinaryIO

from evalmill.analysis.results import Side, answer
from evalmill.benchmarks import Problem
from evalmill.benchmarks.samples import replies_and_code
from evalmill.benchmarks.shapes.livecodebench import tags_in
from evalmill.errors import InputError
from evalmill.files.json_records import Record, brief
from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell
from evalmill.verdict import Grade
from evalmill.wording import clip
from evalmill_cli.exchange.published import Published, checked_id, graded
from evalmill_cli.formats.documents import not_results

_WRONG, _TIMEOUT, _RAISED = -2, -3, -4
# Any other code is a fault of its runner, which says nothing of the program.
_KINDS = {_WRONG: "wrong_answer", _TIMEOUT: "timeout", _RAISED: "runtime_error"}
_LONGEST_DETAIL = 300


def is_results(document: object) -> bool:
    first = document[0] if document and isinstance(document, list) else None
    return isinstance(first, dict) and "question_id" in first


def read_results(rows: list[Any], source: str) -> Published:
    if "graded_list" not in rows[0]:
        raise not_results(source, 'has no "graded_list"')
    answers: dict[str, list[AttemptRecord]] = {}
    tags: dict[str, Mapping[str, str]] = {}
    for number, row in enumerate(rows, 1):
        given = row.get("question_id") if isinstance(row, dict) else None
        if type(given) not in (str, int):
            raise InputError(f"{source}, row {number}: expected an object with a question_id.")
        task_id = checked_id(str(given).strip(), source)
        if task_id in answers:
            raise InputError(f"{source} has {task_id} twice. Put its samples in one row.")
        answers[task_id] = _attempts(row, f"{source}, {task_id}")
        # Its verdicts stand, also where its tags cannot be read.
        with suppress(InputError):
            tags[task_id] = tags_in(Record(source, number, row))
    # A verdict there is of all the tests together, and the file does not name its release.
    return Published("livecodebench", answers, tiers=("base",), tags=tags)


def _attempts(row: dict[str, Any], place: str) -> list[AttemptRecord]:
    verdicts, details = row.get("graded_list"), row.get("metadata")
    if not isinstance(verdicts, list) or any(each not in (True, False) for each in verdicts):
        raise InputError(
            f"{place}: graded_list must be a list of true and false, not {brief(verdicts)}."
        )
    texts = replies_and_code(row, lambda fault: InputError(f"{place}: {fault}"))
    if texts and len(texts) != len(verdicts):
        raise InputError(f"{place}: graded_list must have a verdict for each sample.")
    if not isinstance(details, list) or len(details) != len(verdicts):
        details = [None] * len(verdicts)
    return [
        graded(reply, code, Grade(True, True, "passed") if passed else _failure(detail))
        for (reply, code), passed, detail in zip(
            texts or [("", "")] * len(verdicts), verdicts, details, strict=True
        )
    ]


def _failure(detail: object) -> Grade:
    if isinstance(detail, str):
        with suppress(ValueError, RecursionError):
            detail = json.loads(detail)
    fields = detail if isinstance(detail, dict) else {}
    kind = next((k for code, k in _KINDS.items() if code == fields.get("error_code")), "rejected")
    said = [
        f"{key}: {clip(str(fields[key]).strip(), _LONGEST_DETAIL)}"
        for key in ("error_message", "error", "inputs", "output", "expected")
        if key in fields
    ]
    return Grade(False, False, kind, "\n".join(["LiveCodeBench failed it.", *said]))


def write_results(reader: SweepReader, cell: Cell, side: Side, file: BinaryIO) -> None:
    """One JSON array, written a reply at a time."""
    file.write(b"[")
    for place, (task_id, runs) in enumerate(groupby(reader.runs(cell), lambda run: run.problem)):
        question = json.dumps(_question(task_id, reader.problem(cell, task_id)))
        file.write(b",\n" if place else b"")
        file.write(f'{question[:-1]}, "output_list": ['.encode())
        codes: list[str] = []
        grades: list[Grade] = []
        for attempt in (answer(run, side) for run in runs):
            file.write(f"{', ' if codes else ''}{json.dumps(as_written(attempt.reply))}".encode())
            codes.append(attempt.code)
            grades.append(attempt.grade)
        file.write(f"], {json.dumps(_verdicts(codes, grades))[1:]}".encode())
    file.write(b"]\n")


def _question(task_id: str, problem: Problem | None) -> dict[str, object]:
    """With what its `compute_scores.py` filters by."""
    tags = problem.tags if problem else {}
    row: dict[str, object] = {"question_id": task_id}
    row |= {key: tags[key] for key in ("platform", "difficulty") if key in tags}
    if "date" in tags:
        row["contest_date"] = tags["date"] if "T" in tags["date"] else f"{tags['date']}T00:00:00"
    return row


def _verdicts(codes: Sequence[str], grades: Sequence[Grade]) -> dict[str, object]:
    passed = [grade.plus for grade in grades]
    return {
        "code_list": codes,
        "graded_list": passed,
        "pass@1": sum(passed) / len(passed),
        "metadata": [json.dumps(_detail(grade)) for grade in grades],
    }


def _detail(grade: Grade) -> dict[str, object]:
    if grade.plus:
        return {}
    code = next((code for code, kind in _KINDS.items() if kind == grade.kind), _RAISED)
    return {"error_code": code, "error_message": grade.reason}
