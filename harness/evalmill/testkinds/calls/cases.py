"""A list of calls with what each should return, in the form that a sandbox takes and gives."""

import marshal
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalmill_sandbox.reading import Fault, LargeValue, Value, read_record
from evalmill_sandbox.runner.plain import is_opaque
from evalmill_sandbox.runner.records import is_floats

# What EvalPlus allows once a problem turns out to have float answers.
FLOAT_ATOL = 1e-6
_ITEM_BYTES = 48


class Incomparable(Exception):
    """The expected value of call `index` is not plain data."""

    def __init__(self, index: int) -> None:
        self.index = index


@dataclass(frozen=True)
class Cases:
    """`expected` holds a record for each of `inputs`, and `seconds` the reference's slow calls.

    `first_float` is the first call that should return floats; `largest` the largest value's size.
    """

    entry_point: str
    inputs: list[bytes]
    expected: list[bytes]
    atol: float = 0.0
    rule: str = "equal"
    first_float: int | None = None
    largest: int = 0
    seconds: dict[int, float] = field(default_factory=dict)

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
        # Most suites have few distinct answers: each is read once, and held once.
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

    def to_bytes(self) -> bytes:
        return marshal.dumps(vars(self), 4)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Cases":
        return cls(**marshal.loads(data))


def _is_comparable(result: Value | LargeValue | Fault) -> bool:
    if isinstance(result, Value):
        return not is_opaque(result.data)
    return isinstance(result, LargeValue) and not result.opaque


def _has_floats(result: Value | LargeValue | Fault) -> bool:
    if isinstance(result, Value):
        return is_floats(result.data)
    return isinstance(result, LargeValue) and result.floats
