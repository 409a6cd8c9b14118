"""The rows of APPS, and its authors' rules as each problem's options."""

import contextlib
from typing import Any

from evalmill.benchmarks.inputs import encode_value
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape, nested, optional_text
from evalmill.benchmarks.shapes.pairs import shown_in
from evalmill.files.json_records import Record

_NAMES = {
    "itertools": "accumulate, combinations, permutations, product",
    "collections": "ChainMap, Counter, OrderedDict, defaultdict, deque",
    "functools": "lru_cache",
    "math": "ceil, cos, exp, fabs, floor, gcd, log, log2, sin, sqrt, tan",
    "typing": "List, Tuple",
    "heapq": "*",
}
_MODULES = ("collections", "fractions", "heapq", "itertools", "math", "random", "sys", "time")
_PRELUDE = f"import {', '.join(_MODULES)}, numpy as np\n" + "".join(
    f"from {module} import {names}\n" for module, names in _NAMES.items()
)
_NO_EXIT = "sys.modules['builtins'].exit = sys.modules['builtins'].quit = None\n"
_STREAMS = "stdin, stdout = sys.stdin, sys.stdout\n"
_COMMON = {"seconds": 4, "prose": True, "prelude": _PRELUDE, "preload": [*_MODULES, "numpy"]}
_AUTHORS = {"one_file": True, "prelude": _PRELUDE + _NO_EXIT + _STREAMS}
_CALLS = {**_COMMON, "answers": True, "lists": "all", "authors": _AUTHORS}
_STDIO = {**_COMMON, "authors": {**_AUTHORS, "faked_streams": "apps", "compare": "apps"}}


def read(record: Record, reading: Reading) -> Problem | None:
    task_id, question = fields.any_id(record), fields.prompt_of(record, "question")
    given = nested(record, "input_output", dict, 'an object with "inputs" and "outputs"')
    inputs, outputs = given.get("inputs") or [], given.get("outputs") or []
    if not (isinstance(inputs, list) and isinstance(outputs, list)):
        raise record.error('"inputs" and "outputs" of "input_output" must be lists.')
    if not inputs or len(inputs) != len(outputs):
        reading.note(record, "A problem with no tests, or with unpaired ones, is left out")
        return None
    name = given.get("fn_name") and fields.function_name(record, given["fn_name"], "fn_name")
    convert = _call if name else _texts
    tests = [convert(*test) for test in zip(inputs, outputs, strict=True)]
    count = 0 if name else shown_in(question, tests)
    starter = optional_text(record, "starter_code")
    body = "QUESTION:\n{prompt}\n" + (f"{starter}\n" if starter else "")
    body += f"Use {'Call-Based' if name else 'Standard Input'} format\n"
    difficulty = optional_text(record, "difficulty")
    return Problem(
        task_id,
        question,
        name or "",
        next(iter(fields.texts_of(record, "solutions")), ""),
        reading.tier(record, tests[:count]),
        reading.tier(record, tests[count:]),
        rule="equal_or_first" if name else Problem.rule,
        kind="calls" if name else "stdio",
        options=_CALLS if name else _STDIO,
        asking={
            "chat": f"{body}Write it in Python, and give all the code in one code block.",
            "completions": f"\n{body}ANSWER:\n",
            "stop": ["\nQUESTION:"],
        },
        tags={"difficulty": difficulty} if difficulty else {},
    )


def _texts(*test: object) -> tuple[str, str]:
    given, expected = ("\n".join(map(str, p)) if isinstance(p, list) else str(p) for p in test)
    return given, expected


def _call(arguments: Any, answer: Any) -> tuple[str, str]:
    """JSON made every key a string. The authors turn those of the first values back."""
    arguments = arguments if isinstance(arguments, list) else [arguments]
    arguments = [*map(_integer_keys, arguments[:1]), *arguments[1:]]
    if isinstance(answer, list):
        answer = [*map(_integer_keys, answer[:1]), *answer[1:]]
    return encode_value(arguments), encode_value(_integer_keys(answer))


def _integer_keys(value: Any) -> Any:
    with contextlib.suppress(ValueError, AttributeError):
        return {int(key): item for key, item in value.items()}
    return value


_FIELDS = (
    *(*fields.ID_FIELDS, "question", "solutions", "input_output"),
    *("difficulty", "url", "starter_code"),
)
APPS = Shape("APPS", ("question", "input_output"), _FIELDS, read)
