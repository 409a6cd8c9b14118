"""LiveCodeBench's rows, and its authors' rules as each problem's options."""

import base64
import json
import pickletools
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from evalmill.benchmarks.inputs import encode_value
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape, json_value, optional_text
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record, brief

_MAX_UNPACKED_BYTES = 2 << 30
_PICKLE_FRAMING = frozenset({"PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT", "STOP"})
_PICKLE_TEXT = frozenset({"UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"})
_GAP = re.compile(r"[\s,]*")
_PARTS = ("input", "output")
_LONG_NUMBER = re.compile(r"(?<![0-9])[0-9]{4000}")
_DECODER = json.JSONDecoder()

_MODULES = (
    *("string", "re", "datetime", "collections", "heapq", "bisect", "copy", "math", "random"),
    *("statistics", "itertools", "functools", "operator", "io", "sys", "json"),
)
_PRELUDE = (
    f"import {', '.join(_MODULES)}\n"
    "sys.setrecursionlimit(50000)\nsys.set_int_max_str_digits(50000)\n"
)
_TAKEN_AWAY = "quit = sys.modules['resource'] = sys.modules['builtins'].quit = None\n"
_AUTHORS = {"last_fences": True, "one_file": True, "prelude": _PRELUDE + _TAKEN_AWAY}
_COMMON = {
    "seconds": 6,
    "prose": True,
    "prelude": _PRELUDE,
    "star_imports": [*_MODULES, "builtins", "typing"],
}
_CALLS = {**_COMMON, "answers": True, "lists": "all", "authors": {**_AUTHORS, "lists": "outer"}}
_STDIO = {
    **_COMMON,
    "authors": {**_AUTHORS, "faked_streams": "livecodebench", "compare": "decimal_lines"},
}

_ERRATA = {
    task_id: f"LiveCodeBench's errata say that {fault}."
    for fault, task_ids in {
        "it has several right answers, of which the tests accept one": (
            "abc311_c abc326_d abc327_b abc333_e abc343_a abc343_e abc362_c arc185_c 3194 3221 3453"
        ),
        "it is interactive": "abc337_e abc355_e",
        "some of its tests are wrong": "abc350_c arc189_a 3308 3363",
    }.items()
    for task_id in task_ids.split()
}

_SYSTEM = (
    "You are a skilled Python programmer. You get a problem's specification, and you write a "
    "correct Python program that meets it and passes every test."
)
_READ_INPUT = (
    "Read the input from stdin, solve the problem, and write the answer to stdout. Do not run the "
    "sample inputs yourself. Put the whole program between backticks, like this."
)
_USE_STARTER = "Write the solution from this starter code, and put it between backticks."
_EXAMPLE_QUESTION = "Given the integers {}, {} their sum."
_EXAMPLE_STARTER = "class Solution:\n    def add(self, a: int, b: int) -> int:\n"
_STDIO_EXAMPLE = (
    f"### Question\n{_EXAMPLE_QUESTION.format('A and B on one line', 'print')}\n\n"
    "Sample Input 1\n\n2 3\n\nSample Output 1\n\n5\n\n"
    "### Answer\n\na, b = map(int, input().split())\nprint(a + b)\n\n"
)
_CALLS_EXAMPLE = (
    f"### Question\n{_EXAMPLE_QUESTION.format('a and b', 'return')}\n\n"
    f"Example 1:\n\nInput: a = 2, b = 3\nOutput: 5\n\n### Starter Code\n{_EXAMPLE_STARTER}\n"
    f"### Answer\n\n{_EXAMPLE_STARTER}        return a + b\n\n"
)


def read(record: Record, reading: Reading) -> Problem:
    task_id = fields.task_id_of(record, "question_id")
    name = fields.nested(record, "metadata", dict, "an object").get("func_name")
    name = "" if name is None else fields.function_name(record, name, "func_name")
    base, plus = (
        reading.tier(record, _tests(record, key, bool(name)))
        for key in ("public_test_cases", "private_test_cases")
    )
    doubt = _ERRATA.get(task_id)
    if base == plus == EMPTY:
        # The authors' grader counts such a problem, and passes every program.
        doubt = "It has no tests, so any program passes."
    options = _CALLS if name else _STDIO
    return Problem(
        task_id,
        fields.prompt_of(record, "question_content"),
        name,
        "",
        base,
        plus,
        kind="calls" if name else "stdio",
        options={**options, "doubt": doubt} if doubt else options,
        asking=_asking(optional_text(record, "starter_code")),
        tags=tags_in(record),
    )


def tags_in(record: Record) -> dict[str, str]:
    tags = {key: optional_text(record, key) for key in ("difficulty", "platform")}
    return {key: value for key, value in {**tags, "date": _date(record)}.items() if value}


def _asking(starter: str) -> dict[str, Any]:
    how = _USE_STARTER if starter else _READ_INPUT
    form = f"### Format: {how}\n```python\n{starter or '# your program'}\n```\n\n"
    example = _CALLS_EXAMPLE if starter else _STDIO_EXAMPLE
    start = f"### Starter Code\n{starter}\n\n" if starter else ""
    return {
        "system": _SYSTEM,
        "chat": f"### Question:\n{{prompt}}\n\n{form}### Answer: (in that format)\n\n",
        "completions": f"{example}### Question\n{{prompt}}\n\n{start}### Answer\n\n",
        "stop": ["###"],
    }


def _date(record: Record) -> str:
    """With its time, unless that is midnight: the authors' window ends at midnight."""
    value = record.fields.get("contest_date")
    if value is None:
        return ""
    try:
        # Data frames write a date as milliseconds.
        in_milliseconds = type(value) is int
        moment = datetime.fromtimestamp(value / 1000, UTC) if in_milliseconds else value
        moment = datetime.fromisoformat(str(moment)).replace(tzinfo=None)
    except (ValueError, OverflowError, OSError):
        raise record.error(
            f'"contest_date" must be a date such as "2024-08-01", not {brief(value)}.'
        ) from None
    return moment.isoformat().removesuffix("T00:00:00")


def _tests(record: Record, key: str, are_calls: bool) -> Iterator[tuple[str, str]]:
    number = 0
    try:
        for number, test in enumerate(_listed(record.fields.pop(key, None)), 1):
            given, expected = (test.get(name) if type(test) is dict else 0 for name in _PARTS)
            if not (isinstance(given, str) and isinstance(expected, str)):
                raise ValueError(f'test {number} lacks the texts "input" and "output"')
            if are_calls:
                yield _checked("[" + given.replace("\n", ",") + "]"), _checked(expected)
            else:
                yield given, expected
    except (ValueError, zlib.error, RecursionError) as error:
        place = f" at test {number}" if number and isinstance(error, json.JSONDecodeError) else ""
        raise record.error(f'"{key}" cannot be read{place}: {error}.') from None


def _checked(text: str) -> str:
    value = json_value(text)
    return encode_value(value) if '"$' in text or _LONG_NUMBER.search(text) else text


def _listed(tests: object) -> Iterator[Any]:
    """One at a time, since one problem's tests can be hundreds of MB."""
    if not isinstance(tests, str):
        if tests is not None and not isinstance(tests, list):
            raise ValueError("it is neither a list nor text")
        yield from tests or ()
        return
    if tests[:80].strip()[:1] not in ("[", ""):
        tests = _unpickled(_unpacked(tests))
    position = _skip(tests, 0)
    if position < len(tests):
        if tests[position] != "[":
            raise ValueError("it holds no list")
        position += 1
        while not tests.startswith("]", position := _skip(tests, position)):
            test, position = _DECODER.raw_decode(tests, position)
            yield test


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _unpacked(text: str) -> bytes:
    unpacking = zlib.decompressobj()
    data = unpacking.decompress(base64.b64decode(text), _MAX_UNPACKED_BYTES)
    if unpacking.unconsumed_tail:
        raise ValueError("it unpacks to more than the limit of 2 GiB")
    if not unpacking.eof:
        raise ValueError("it is cut short")
    return data


def _unpickled(data: bytes) -> str:
    """The opcodes are only listed. No unpickler sees them, so none can run."""
    texts = []
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name in _PICKLE_TEXT:
            texts.append(str(argument))
        elif opcode.name not in _PICKLE_FRAMING:
            raise ValueError(f"its pickle has {opcode.name}, and may hold nothing but one string")
    if len(texts) != 1:
        raise ValueError("its pickle may hold nothing but one string")
    return texts[0]


_FIELDS = (
    *("question_id", "question_content", "question_title", "starter_code", "metadata"),
    *("public_test_cases", "private_test_cases", "platform", "difficulty"),
    *("contest_date", "contest_id"),
)
LIVECODEBENCH = Shape("LiveCodeBench", ("question_content", "public_test_cases"), _FIELDS, read)
