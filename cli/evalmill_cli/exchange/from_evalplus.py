"""Reading an EvalPlus results file."""

import json
from collections.abc import Iterator
from typing import Any

from evalmill.errors import InputError
from evalmill.files.json_records import brief
from evalmill.sweepfile.records import AttemptRecord
from evalmill.verdict import Grade
from evalmill_cli.exchange.published import Published, checked_id, graded
from evalmill_cli.formats.answers import printable

_LONGEST_INPUT = 300
# A results file names no benchmark, but its ids do. The sizes are those of the current releases.
_BENCHMARKS = {"HumanEval": ("humaneval+", 164), "Mbpp": ("mbpp+", 378)}
# Each status, in today's spelling and that of EvalPlus 0.1, and the kind that it becomes.
_KINDS = {
    "pass": "passed",
    "success": "passed",
    "fail": "rejected",
    "failed": "rejected",
    "timeout": "timeout",
    "timed out": "timeout",
}


def read_results(document: dict[str, Any], source: str) -> Published:
    answers = {
        checked_id(task_id, source): [
            _attempt(each, f"{source}, {task_id}, sample {sample}")
            for sample, each in enumerate(_results(task, f"{source}, {task_id}"))
        ]
        for task_id, task in document["eval"].items()
    }
    prefixes = {task_id.partition("/")[0] for task_id, some in answers.items() if some}
    prefix = prefixes.pop() if len(prefixes) == 1 else "unknown"
    benchmark, size = _BENCHMARKS.get(prefix, (prefix, 0))
    date, digest = (printable(document.get(key)) for key in ("date", "hash"))
    return Published(benchmark, answers, size, date, digest)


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
    return graded(code, code, grade)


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
