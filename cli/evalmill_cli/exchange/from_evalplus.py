"""Reading an EvalPlus results file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalmill.errors import InputError
from evalmill.files.json_records import brief
from evalmill.files.text import read_text
from evalmill.reply import UNKNOWN_USAGE, Reply
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill.verdict import Grade
from evalmill.wording import natural_order

_MAX_BYTES = 1 << 30
_LONGEST_INPUT = 300
# Each status, in today's spelling and that of EvalPlus 0.1, and the kind that it becomes.
_KINDS = {
    "pass": "passed",
    "success": "passed",
    "fail": "rejected",
    "failed": "rejected",
    "timeout": "timeout",
    "timed out": "timeout",
}


@dataclass(frozen=True)
class Published:
    """A results file. `digest` is EvalPlus's hash of the dataset; it or `date` may be empty."""

    date: str
    digest: str
    runs: dict[str, list[RunRecord]]


def read_results(path: Path) -> Published:
    source = f"The results file {path}"
    document = _parse(read_text(path, what="results file", max_bytes=_MAX_BYTES), source)
    tasks = document.get("eval") if isinstance(document, dict) else None
    if not isinstance(tasks, dict):
        raise _not_results(source, 'has no "eval" object')
    runs = {}
    for task_id in sorted(tasks, key=natural_order):
        if not task_id.isprintable() or not task_id.strip():
            raise InputError(f"{source} has the task id {task_id!a}. An id must be printable text.")
        results = enumerate(_results(tasks[task_id], f"{source}, {task_id}"))
        its_runs = [
            RunRecord(task_id, sample, (_attempt(each, f"{source}, {task_id}, sample {sample}"),))
            for sample, each in results
        ]
        if its_runs:
            runs[task_id] = its_runs
    if not runs:
        raise InputError(f"{source} holds no results. Check that it is the right file.")
    return Published(_printable(document.get("date")), _printable(document.get("hash")), runs)


def _parse(text: str, source: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if key in fields and "/" in key and isinstance(value, list):
                raise InputError(f"{source} has {key} twice. Put its samples in one list.")
            fields[key] = value
        return fields

    try:
        return json.loads(
            text.strip(" \t\r\n\ufeff\x1a"),
            strict=False,
            object_pairs_hook=once_each,
            # A failing input may be an integer that Python refuses to convert.
            parse_int=lambda digits: int(digits) if len(digits) < 1000 else digits,
        )
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise _not_results(source, "holds more than one JSON value") from None
        raise InputError(
            f"{source} is not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, "
            f"column {error.colno}). If it was cut short, copy it again."
        ) from None
    except RecursionError:
        raise _not_results(source, "is nested too deeply") from None


def _not_results(source: str, fault: str) -> InputError:
    return InputError(
        f"{source} {fault}. Give the eval_results.json that EvalPlus wrote; "
        "for a file of samples, use `evalmill grade`."
    )


def _results(task: object, place: str) -> Iterator[object]:
    """A list of results; or, before EvalPlus 0.2.1, lists of [status, details] side by side."""
    if isinstance(task, list):
        yield from task
        return
    base = task.get("base") if isinstance(task, dict) else None
    if not isinstance(task, dict) or not isinstance(base, list):
        raise InputError(f"{place}: expected a list of results, not {brief(task)}.")
    plus, files = (task.get(key) or [None] * len(base) for key in ("plus", "files"))
    if not all(isinstance(each, list) and len(each) == len(base) for each in (plus, files)):
        raise InputError(f'{place}: "base", "plus" and "files" must be lists of one length.')
    for *pairs, solution in zip(base, plus, files, strict=True):
        on_base, on_plus = (each[0] if each and isinstance(each, list) else each for each in pairs)
        yield {"solution": solution, "base_status": on_base, "plus_status": on_plus}


def _attempt(result: object, place: str) -> AttemptRecord:
    if not isinstance(result, dict):
        raise InputError(f"{place}: expected an object with base_status, not {brief(result)}.")
    kinds = {tier: _kind(result, tier, place) for tier in ("base", "plus")}
    # As in EvalPlus's own score, passing the plus tests counts only along with the base tests.
    failed = next((tier for tier, kind in kinds.items() if kind != "passed"), None)
    grade = Grade(True, True, "passed")
    if failed:
        grade = Grade(failed == "plus", False, kinds[failed], _reason(result, failed))
    code = "" if result.get("solution") is None else result["solution"]
    if not isinstance(code, str):
        raise InputError(f"{place}: solution must be a string, not {brief(code)}.")
    return AttemptRecord(1, "", Reply(code), code, None, grade, UNKNOWN_USAGE, 0.0)


def _kind(result: dict[str, Any], tier: str, place: str) -> str:
    status = result.get(f"{tier}_status")
    if status is None and tier == "plus":
        raise InputError(
            f"{place} has no plus_status, as after EvalPlus's --base-only, and a report needs "
            "the plus tests too. Run EvalPlus again without that flag, or give its file of samples "
            "to `evalmill grade`."
        )
    if kind := isinstance(status, str) and _KINDS.get(status.strip().lower()):
        return kind
    raise InputError(f"{place}: {tier}_status must be pass, fail or timeout, not {brief(status)}.")


def _reason(result: dict[str, Any], tier: str) -> str:
    reason = f"EvalPlus gave the {tier} tests the status {result[f'{tier}_status']}"
    inputs = result.get(f"{tier}_fail_tests")
    if not inputs or not isinstance(inputs, list):
        return f"{reason}."
    text = json.dumps(inputs[0])
    return f"{reason}, on {text[:_LONGEST_INPUT]}{'...' if len(text) > _LONGEST_INPUT else ''}"


def _printable(value: object) -> str:
    return value if isinstance(value, str) and value.isprintable() else ""
