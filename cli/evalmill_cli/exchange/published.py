"""What the result files of other graders have in common."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evalmill.errors import InputError
from evalmill.files.text import read_text
from evalmill.languages.thinking import set_apart
from evalmill.reply import UNKNOWN_USAGE, Reply
from evalmill.sweepfile.records import TIERS, AttemptRecord, RunRecord, Tier
from evalmill.verdict import Grade
from evalmill.wording import natural_order

_MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Published:
    """A results file. `size` is its benchmark's, and `digest` the grader's hash of it, if known."""

    benchmark: str
    answers: dict[str, list[AttemptRecord]]
    size: int = 0
    date: str = ""
    digest: str = ""
    tiers: tuple[Tier, ...] = TIERS
    options: dict[str, JsonValue] = field(default_factory=dict)

    def runs(self) -> list[RunRecord]:
        return [
            RunRecord(task_id, sample, (attempt,))
            for task_id in sorted(self.answers, key=natural_order)
            for sample, attempt in enumerate(self.answers[task_id])
        ]


def graded(reply: str, code: str, grade: Grade) -> AttemptRecord:
    return AttemptRecord(1, "", set_apart(Reply(reply)), code, None, grade, UNKNOWN_USAGE, 0.0)


def checked_id(task_id: str, source: str) -> str:
    if not task_id.isprintable() or not task_id.strip():
        raise InputError(f"{source} has the task id {task_id!a}. An id must be printable text.")
    return task_id


def printable(value: object) -> str:
    return value if isinstance(value, str) and value.isprintable() else ""


def read_document(path: Path, source: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if key in fields and "/" in key and isinstance(value, list):
                raise InputError(f"{source} has {key} twice. Put its samples in one list.")
            fields[key] = value
        return fields

    text = read_text(path, what="results file", max_bytes=_MAX_BYTES).strip(" \t\r\n\ufeff\x1a")
    if not text:
        raise not_results(source, "is empty")
    try:
        return json.loads(
            text,
            strict=False,
            object_pairs_hook=once_each,
            # A failing input may be an integer that Python refuses to convert.
            parse_int=lambda digits: int(digits) if len(digits) < 1000 else digits,
        )
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise not_results(source, "holds more than one JSON value") from None
        raise InputError(
            f"{source} is not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, "
            f"column {error.colno}). If it was cut short, copy it again."
        ) from None
    except RecursionError:
        raise not_results(source, "is nested too deeply") from None


def not_results(source: str, fault: str) -> InputError:
    return InputError(
        f"{source} {fault}. Give the eval_results.json that EvalPlus or BigCodeBench wrote, or "
        "LiveCodeBench's eval_all.json; for a file of samples, use `evalmill grade`."
    )
