"""MultiPL-E's rows, and its authors' rules as each problem's options."""

import re
from dataclasses import replace
from typing import Any

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape
from evalmill.benchmarks.shapes.suites import read_suite, suite_text
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record
from evalmill.languages import PYTHON

_LIMITS = {"seconds": 15, "build_seconds": 15}
_OPTIONS: dict[str, dict[str, Any]] = {
    "bash": {"authors": {"dialect": "no-bc"}},
    "javascript": {"seconds": 5},
    "rust": {"seconds": 5, "authors": {"dialect": "2015"}},
    "go": {"seconds": 30, "build_seconds": 30},
}
_LEADING_BRACE = re.compile(r"\s*\}[ \t]*\n?")


def read(record: Record, reading: Reading) -> Problem:
    task_id, prompt = fields.task_id_of(record, "name"), fields.prompt_of(record, "prompt")
    language, stop = fields.language_of(record), fields.texts_of(record, "stop_tokens")
    tests = fields.prompt_of(record, "tests", "test")
    if "" in stop:
        raise record.error('"stop_tokens" has an empty string, which would cut every completion.')
    if language == PYTHON:
        row = {"task_id": task_id, "prompt": prompt, "test": tests}
        return read_suite(replace(record, fields=row), reading)
    closing, tests = _without_closing(language, tests, stop)
    options = {**_LIMITS, **_OPTIONS.get(language, {}), "closing": closing}
    options["authors"] = {**options.get("authors", {}), "cut_at": stop}
    return Problem(
        task_id,
        prompt,
        _tested(record, prompt, tests),
        "",
        EMPTY,
        suite_text("program", tests),
        kind="suite",
        language=language,
        options=options,
        asking=wording.of_a_start(language, prompt, stop),
    )


def _without_closing(language: str, tests: str, stop: list[str]) -> tuple[str, str]:
    """The braces with which the tests finish the program, and the tests without them."""
    closing = "\n"
    if brace := _LEADING_BRACE.match(tests):
        closing, tests = f"\n{brace[0].rstrip()}\n", tests[brace.end() :]
    elif "\n}" in stop:
        closing = "\n}\n"
    if language == "java":
        return f"{closing}}}\n", tests.rstrip().removesuffix("}").rstrip() + "\n"
    return closing, tests


def _tested(record: Record, prompt: str, tests: str) -> str:
    """The function that the prompt's last line opens and the tests use."""
    opened = re.findall(r"(\w+) ?\(", prompt.rstrip().rpartition("\n")[2][:2000])
    given = re.findall(r"\bcandidate :?= (\w+)", tests)
    if name := next((each for each in (*given, *opened) if each in prompt and each in tests), ""):
        return str(name)
    raise record.error('"prompt" must end with the first line of the function that "tests" uses.')


_FIELDS = (
    *("name", "language", "prompt", "tests", "test", "stop_tokens"),
    *("doctests", "original", "prompt_terminology"),
)
MULTIPL_E = Shape("MultiPL-E", ("name", "language", "stop_tokens"), _FIELDS, read)
