"""The shapes that a benchmark's rows come in, each recognised by its fields."""

import functools
import re

from evalmill.benchmarks.shapes.apps import APPS
from evalmill.benchmarks.shapes.bigcodebench import BIGCODEBENCH
from evalmill.benchmarks.shapes.evalplus import EVALPLUS
from evalmill.benchmarks.shapes.fields import Reading, Shape
from evalmill.benchmarks.shapes.humanevalpack import HUMANEVALPACK
from evalmill.benchmarks.shapes.livecodebench import LIVECODEBENCH
from evalmill.benchmarks.shapes.multipl_e import MULTIPL_E
from evalmill.benchmarks.shapes.pairs import PAIRS
from evalmill.benchmarks.shapes.suites import ASSERT_LIST, TEST_CODE, VISIBLE_TEST_CODE
from evalmill.files.json_records import Record, brief
from evalmill.wording import nearest

__all__ = [
    "APPS",
    "ASSERT_LIST",
    "BIGCODEBENCH",
    "HUMANEVALPACK",
    "LIVECODEBENCH",
    "MULTIPL_E",
    "TEST_CODE",
    "shape_of",
]

# The first that fits is the row's.
SHAPES = (
    *(EVALPLUS, LIVECODEBENCH, BIGCODEBENCH, APPS, MULTIPL_E, HUMANEVALPACK),
    *(ASSERT_LIST, TEST_CODE, VISIBLE_TEST_CODE, PAIRS),
)
_TEST_FIELDS = ("base_input", "plus_input", "test", "public_test", "test_list", "inputs", "outputs")
_MOST_FIELDS = 200
# HumanEval+ carries the original's `test` along, which nobody expects to be run.
_EVALPLUS_RELEASE = frozenset({"contract", "atol", "plus_input"})
_TEST_NOT_RUN = (
    '"test" is not run, since the row has "base_input". To run it in place of those inputs, give '
    'the benchmark the option tests = "test" (--option tests=test)'
)


def shape_of(record: Record, reading: Reading) -> Shape:
    """Also notes each field that looks as if it was meant to be read, and is not."""
    fitting = [
        shape for shape in SHAPES if all(map(record.has, shape.marks)) and shape.fits(record)
    ]
    # An empty "base_input" is a fault of the row only if it has no other tests.
    if len(fitting) > 1 and (reading.tests == "test" or not record.fields.get("base_input")):
        fitting = [shape for shape in fitting if shape is not EVALPLUS]
    if not fitting:
        raise record.error(_no_shape(record))
    shape = fitting[0]
    for key in list(record.fields)[:_MOST_FIELDS]:
        if key in shape.fields or record.fields[key] in (None, "", [], {}):
            continue
        if key == "test" and shape is EVALPLUS:
            if not _EVALPLUS_RELEASE.issubset(record.fields):
                reading.note(record, _TEST_NOT_RUN)
        elif key in _TEST_FIELDS:
            if reading.tests != "test":
                reading.note(record, f'"{key}" is not used in a row that is read as {shape.name}')
        elif right := _near(key, (*shape.fields, "requirements")):
            reading.note(record, f'{brief(key)} is ignored. If it means "{right}", rename it')
    return shape


@functools.lru_cache(4096)
def _near(key: str, known: tuple[str, ...]) -> str | None:
    if key in known:
        return None
    squeezed = {_squeezed(name): name for name in known}
    return squeezed.get(_squeezed(key)) or nearest(key, known, cutoff=0.85)


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()).removesuffix("s")


def _no_shape(record: Record) -> str:
    keys = [key for key in list(record.fields)[:_MOST_FIELDS] if record.has(key)]
    marks = tuple(dict.fromkeys(mark for shape in SHAPES for mark in shape.marks))
    hints = [
        f' If {brief(key)} means "{m}", rename it.' for key in keys if (m := _near(key, marks))
    ]
    return (
        f'"base_input" is missing, and so are other tests: "test", "test_list", or "inputs" and '
        f'"outputs". The line has {", ".join(map(brief, keys[:12])) or "no fields"}.'
        + "".join(hints[:2])
    )
