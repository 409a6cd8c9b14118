"""A list of calls with what each should return, in the form that a sandbox takes and gives."""

import contextlib
import marshal
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalmill.errors import InputError
from evalmill.testkinds.calls.answers import FLOAT_ATOL
from evalmill.verdict import Case
from evalmill_sandbox.job import pack_arguments
from evalmill_sandbox.reading import Fault, LargeValue, Value, read_record
from evalmill_sandbox.runner.plain import TooDeep, is_opaque, is_plain
from evalmill_sandbox.runner.records import is_floats, value_record
from evalmill_sandbox.runner.wire import NOTE_BYTES

_ITEM_BYTES = 48


class Incomparable(Exception):
    """An expected value, that of call `index`, which is not plain data."""

    def __init__(self, index: int) -> None:
        self.index = index


@dataclass(frozen=True)
class Cases:
    """Calls of a function, with an `expected` record for each of `inputs`.

    `seconds` has the reference's slow calls, `first_float` is the first call that should return
    floats, and `largest` the largest value's size. With `fair`, any number may be near a float.
    """

    entry_point: str
    inputs: list[bytes]
    expected: list[bytes]
    atol: float = 0.0
    rule: str = "equal"
    first_float: int | None = None
    largest: int = 0
    seconds: dict[int, float] = field(default_factory=dict)
    fair: bool = False

    @classmethod
    def of(
        cls,
        entry_point: str,
        inputs: list[bytes],
        expected: list[bytes],
        atol: float,
        rule: str = "equal",
        seconds: dict[int, float] | None = None,
    ) -> "Cases":
        first_float, largest = None, 0
        # Most problems have few distinct answers: each is read once, and held once.
        seen: dict[bytes, bytes] = {}
        for index, record in enumerate(expected):
            if record in seen:
                continue
            seen[record] = record
            result = read_record(record)
            if rule not in ("not_none", "anything") and not _is_comparable(result):
                raise Incomparable(index)
            if first_float is None and _has_floats(result):
                first_float = index
            largest = max(largest, result.size if isinstance(result, LargeValue) else 0)
        expected = [seen[record] for record in expected]
        return cls(entry_point, inputs, expected, atol, rule, first_float, largest, seconds or {})

    def tolerance(self, index: int) -> float:
        """As in EvalPlus, the first float answer turns the tolerance on for every later call."""
        floats = self.first_float is not None and index >= self.first_float
        return self.atol or (FLOAT_ATOL if floats else 0.0)

    def arguments(self, index: int) -> Sequence[Any]:
        # Inputs are packed here, and never come back from a sandbox.
        arguments: Sequence[Any] = marshal.loads(self.inputs[index])
        return arguments

    @property
    def size(self) -> int:
        """Roughly, in memory."""
        held = sum(map(len, self.inputs)) + sum(map(len, self.expected))
        return held + 2 * _ITEM_BYTES * len(self.inputs)

    @property
    def reference_seconds(self) -> float:
        return sum(self.seconds.values())

    def to_bytes(self) -> bytes:
        return marshal.dumps(vars(self), 4)


def load(data: bytes) -> Cases:
    return Cases(**marshal.loads(data))


def _is_comparable(result: Value | LargeValue | Fault) -> bool:
    if isinstance(result, Value):
        return not is_opaque(result.data)
    return isinstance(result, LargeValue) and not result.opaque


def _has_floats(result: Value | LargeValue | Fault) -> bool:
    if isinstance(result, Value):
        return is_floats(result.data)
    return isinstance(result, LargeValue) and result.floats


def plain_arguments(arguments: Sequence[Any], whose: str) -> bytes:
    """A user's own arguments, packed."""
    with contextlib.suppress(ValueError, TooDeep):
        packed = pack_arguments(arguments)
        # Packing would turn a numpy value, or any other buffer, into bytes.
        if is_plain(tuple(arguments), sys.maxsize):
            return packed
    raise InputError(
        f"The arguments of {whose} are not plain data. Use Python's own numbers, strings, bytes, "
        "lists, tuples, dicts and sets."
    )


def given_cases(entry_point: str, cases: Sequence[Case], atol: float) -> Cases:
    """From a user's own pairs of arguments and expected value."""
    inputs = [plain_arguments(case[0], f"case {number}") for number, case in enumerate(cases, 1)]
    expected = [value_record(value, NOTE_BYTES, sys.maxsize) for _, value in cases]
    try:
        return Cases.of(entry_point, inputs, expected, atol)
    except Incomparable as error:
        raise InputError(f"What case {error.index + 1} expects is not plain data.") from None


# A script is run as one call, which returns nothing.
SCRIPT_CASES = Cases("", [pack_arguments([])], [value_record(None, NOTE_BYTES, NOTE_BYTES)])
