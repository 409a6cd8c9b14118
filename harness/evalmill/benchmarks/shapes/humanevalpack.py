"""HumanEvalPack's rows, as functions to write or to fix, with its authors' rules as options."""

import re
from dataclasses import replace
from typing import Any

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape, optional_text
from evalmill.benchmarks.shapes.suites import read_suite, suite_text
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record
from evalmill.languages import PYTHON, known_name, language_named
from evalmill.languages.python.syntax import parse
from evalmill.wording import cut

_PYTHON_PRELUDE = (
    "import collections, copy, datetime, functools, hashlib, heapq, itertools, math, re\n"
    "import statistics, string, sys\nimport numpy, numpy as np\n"
    "from typing import *\nfrom collections import *\n"
)
# The toolchain has it precompiled.
_CPP_PRELUDE = "#include <humanevalpack.h>"
_GO_PACKAGES = (
    *("bytes", "crypto/md5", "fmt", "math", "math/rand"),
    *("regexp", "sort", "strconv", "strings", "time"),
)
_STOP = {
    "cpp": ["int main"],
    "go": ["\nfunc", "\n//", "struct"],
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "cpp": {"seconds": 60, "build_seconds": 60, "prelude": _CPP_PRELUDE},
    "go": {"seconds": 20, "build_seconds": 20, "imports": list(_GO_PACKAGES)},
    # Their 300 seconds are for cargo to build the crates.
    "rust": {"seconds": 60, "build_seconds": 60},
}
_AUTHORS: dict[str, dict[str, Any]] = {
    "cpp": {"dialect": "c++11"},
    "java": {"open_braces": 2, "unclosed_at": "public static void main"},
    "javascript": {"silent": True},
}
_BEFORE_A_DECLARATION = {"rust": "fn main(){}\n"}
_SECONDS = 10
# Faults that one run of the reference does not show.
_DOUBTS = {
    "CPP/23": "Its tests call the C library's strlen, so any program that builds passes.",
    "Rust/32": "Its tests are random, and its reference solution fails them about half the time.",
}


def read(record: Record, reading: Reading) -> Problem:
    language = _language(record) or PYTHON
    examples = optional_text(record, "example_test") if reading.examples else ""
    # Rust's rows say "None".
    examples = "" if examples.strip() in ("", "None") else examples
    problem = (_in_python if language == PYTHON else _built)(record, reading, examples)
    return problem if reading.task == "synthesize" else _to_fix(record, problem, reading.task)


def _language(record: Record) -> str | None:
    prefix, slash, _ = str(record.fields.get("task_id")).partition("/")
    return known_name(prefix) if slash else None


def _fits(record: Record) -> bool:
    """A row in Python that lacks either field is plain test code."""
    has = [record.has("declaration"), record.has("buggy_solution")]
    language = _language(record) if any(has) else None
    return all(has) if language == PYTHON else language is not None


def _in_python(record: Record, reading: Reading, examples: str) -> Problem:
    if examples and not parse(examples):
        reading.note(record, "Examples that are not valid Python are left out")
        examples = ""
    keys = ("task_id", "prompt", "canonical_solution", "entry_point", "test")
    row = {key: record.fields.get(key) for key in keys} | {"public_test": examples}
    problem = read_suite(replace(record, fields=row), reading)
    prelude = _PYTHON_PRELUDE + problem.options.get("prelude", "")
    options = {**problem.options, "seconds": _SECONDS, "prelude": prelude, "heavy": ["numpy"]}
    return replace(problem, options=options)


def _built(record: Record, reading: Reading, examples: str) -> Problem:
    language, prompt = _language(record) or PYTHON, fields.prompt_of(record, "prompt")
    solution, stop = optional_text(record, "canonical_solution"), _STOP.get(language, [])
    setup = optional_text(record, "test_setup")
    authors = {"cut_at": stop, "open_braces": 1, **_AUTHORS.get(language, {})}
    options = {"seconds": _SECONDS, "reference_vouches": True, **_OPTIONS.get(language, {})}
    if doubt := _DOUBTS.get(fields.task_id_of(record)):
        options |= {"doubt": doubt, "reference_vouches": False}
    return Problem(
        fields.task_id_of(record),
        prompt,
        _function(record),
        solution and prompt + solution,
        suite_text("program", _used(setup, examples)) if examples else EMPTY,
        suite_text("program", _used(setup, fields.prompt_of(record, "test"))),
        kind="suite",
        language=language,
        options={**options, "authors": authors},
        asking=wording.of_a_start(language, prompt, stop),
    )


def _used(setup: str, tests: str) -> str:
    """Go's tests after their imports, less those that only the solution or other tests use."""

    def if_used(line: re.Match[str]) -> str:
        return line[0] if f"{line[1]}." in tests else ""

    return re.sub(r'(?m)^[ \t]+"(?:[^"\n]*/)?(\w+)"\n', if_used, setup and f"{setup}\n") + tests


def _function(record: Record) -> str:
    """Some rows' "entry_point" is Python's name for it, which their own tests do not use."""
    named, signature = fields.prompt_of(record, "entry_point"), optional_text(record, "signature")
    declared = re.search(r"(\w+)(?:<[^(]*>)? ?(?:= ?)?\(", signature[:2000])
    return declared[1] if declared and named not in re.findall(r"\w+", signature) else named.strip()


def _to_fix(record: Record, problem: Problem, task: str) -> Problem:
    """The model sees the buggy function with its tests, or else with its documentation."""
    language, with_tests = problem.language, task == "fix"
    declaration = _BEFORE_A_DECLARATION.get(language, "") + record.text("declaration")
    start = declaration if with_tests else problem.prompt
    prompt = start + record.text("buggy_solution")
    if with_tests:
        prompt = f"{prompt}\n{record.text('test')}"
        problem = replace(problem, base_inputs=problem.plus_inputs, plus_inputs=EMPTY)
    order = f"Fix the bugs in {problem.entry_point}."
    asking = {
        **problem.asking,
        "chat": f"{wording.block(language, prompt)}\n{order} Reply with one Markdown code block "
        f"that holds the whole {language_named(language).title} program, without tests.",
        "completions": f"{{prompt}}\n{order}\n\n{start.rstrip()}",
    }
    options = {**problem.options, "start": start}
    if language == PYTHON:
        # Its finder takes the prompt for the start of the program, so it is asked for a whole one.
        options["prose"] = True
        asking |= {"completions": f"{{prompt}}\n{order}\n\n```python\n", "stop": ["\n```"]}
    bug = optional_text(record, "bug_type")
    tags = {"bug_type": cut(bug)} if bug and bug.isprintable() else {}
    return replace(problem, prompt=prompt, options=options, asking=asking, tags=tags)


_FIELDS = (
    *("task_id", "prompt", "declaration", "canonical_solution", "buggy_solution", "bug_type"),
    *("failure_symptoms", "entry_point", "import", "test_setup", "test", "example_test"),
    *("signature", "docstring", "instruction", "text"),
)
HUMANEVALPACK = Shape("HumanEvalPack", ("test",), _FIELDS, read, fits=_fits)
