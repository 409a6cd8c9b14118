"""Reading a sandbox's records. They are hostile bytes: only plain data can come out of them.

Values are in a subset of marshal's format, which the sandbox writes quickly. `marshal.loads` would
build code objects and trust lengths, so it never sees them.
"""

import math
import struct
import time
from dataclasses import dataclass, field
from typing import Any

from evalmill_sandbox.runner import wire
from evalmill_sandbox.runner.plain import MAX_DEPTH

_INT, _DOUBLE = struct.Struct("<i"), struct.Struct("<d")
_CONSTANTS = {ord("N"): None, ord("T"): True, ord("F"): False, ord("."): ...}
_OUTCOME = b"(\x03\0\0\0i"
# Keys chosen to collide make a set take quadratic time.
_MAX_SECONDS = 30.0


@dataclass(frozen=True)
class Value:
    """What a call returned. `type_name` is the original's, which may not have been plain."""

    data: Any
    type_name: str


@dataclass(frozen=True)
class LargeValue:
    """What is known of a value that was too large to move. See `runner.digest`."""

    hash: bytes
    size: int
    preview: str
    numeric: bool
    opaque: bool
    floats: bool


@dataclass(frozen=True)
class Fault:
    """The reason for no value. A line is 0 if the exception did not pass through that text."""

    what: str
    message: str = ""
    line: int = 0
    script_line: int = 0


def read_record(record: bytes) -> Value | LargeValue | Fault:
    """A record that cannot be read is the fault "garbled"."""
    tag = record[:1]
    try:
        if tag not in (wire.CONVERTED, wire.DIGEST, wire.FAULT):
            data = _Reader(record, 0).whole()
            return Value(data, type(data).__name__)
        fields = _Reader(record, 1).whole()
        shape = tuple(map(type, fields)) if type(fields) is tuple else ()
        if tag == wire.CONVERTED and len(shape) == 2 and shape[0] is str:
            return Value(fields[1], fields[0])
        if tag == wire.DIGEST and shape == (bytes, int, str, bool, bool, bool):
            return LargeValue(*fields)
        if tag == wire.FAULT and shape == (str, str, int, int):
            return Fault(*fields)
    except (ValueError, TypeError, IndexError, struct.error):
        pass
    return Fault("garbled")


@dataclass(frozen=True)
class Outcome:
    """How a script ended, and what it printed. `error` may be a thread's.

    `note` is the record that held it, or else that of a function's value.
    """

    status: int
    output: bytes
    error: Fault | None
    note: bytes = field(default=b"", compare=False)


def read_outcome(record: bytes) -> Outcome | Fault:
    """The record of a call of a script. Only its own layout is read, so a forged one is quick."""
    if not record.startswith(_OUTCOME):
        short = read_record(record[: wire.NOTE_BYTES])
        too_large = isinstance(short, LargeValue)
        return short if isinstance(short, Fault) else Fault("too_large" if too_large else "garbled")
    try:
        status, output, note = _Reader(record, len(_OUTCOME)).outcome()
    except (ValueError, IndexError, struct.error):
        return Fault("garbled")
    note = note[: wire.NOTE_BYTES]
    error = read_record(note) if note else None
    return Outcome(status, output, error if isinstance(error, Fault) else None, note)


def is_fault(record: bytes) -> bool:
    return record[:1] == wire.FAULT


def split_seconds(record: bytes) -> tuple[float, bytes]:
    """The time that a timed job puts ahead of a value's record, and that record."""
    if record[:1] != wire.SECONDS or len(record) < 2 + _DOUBLE.size:
        return 0.0, record
    (seconds,) = _DOUBLE.unpack_from(record, 2)
    return (seconds if 0 <= seconds < math.inf else 0.0), record[2 + _DOUBLE.size :]


class _Reader:
    def __init__(self, data: bytes, position: int) -> None:
        self._data = data
        self._position = position
        self._deadline: float | None = None

    def whole(self) -> Any:
        value = self._value(0)
        if self._position != len(self._data):
            raise ValueError("bytes left over")
        return value

    def outcome(self) -> tuple[int, bytes, bytes]:
        status, texts = self._int(), []
        for _ in range(2):
            if self._take(1) != b"s":
                raise ValueError("not bytes")
            texts.append(self._take(self._int()))
        return status, texts[0], texts[1]

    def _value(self, depth: int) -> Any:
        tag = self._data[self._position]
        self._position += 1
        if tag == 0x69:  # i
            return self._int()
        if tag == 0x67:  # g
            return self._float()
        if tag == 0x75:  # u
            return self._take(self._int()).decode("utf-8", "surrogatepass")
        if tag in _CONSTANTS:
            return _CONSTANTS[tag]
        if depth > MAX_DEPTH + 1:
            raise ValueError("too deep")
        match chr(tag):
            case "[":
                return [self._value(depth + 1) for _ in range(self._int())]
            case "(":
                return tuple([self._value(depth + 1) for _ in range(self._int())])
            case "<":
                return {self._key(depth + 1) for _ in range(self._int())}
            case ">":
                return frozenset({self._key(depth + 1) for _ in range(self._int())})
            case "{":
                return self._dict(depth + 1)
            case "s":
                return self._take(self._int())
            case "l":
                return self._long()
            case "y":
                return complex(self._float(), self._float())
        raise ValueError("not plain data")

    def _take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self._position:
            raise ValueError("a length past the end")
        self._position += count
        return self._data[self._position - count : self._position]

    def _int(self) -> int:
        self._position += 4
        return _INT.unpack_from(self._data, self._position - 4)[0]  # type: ignore[no-any-return]

    def _float(self) -> float:
        self._position += 8
        (number,) = _DOUBLE.unpack_from(self._data, self._position - 8)
        # One object for every NaN: containers then find them equal, as their digests do.
        return math.nan if number != number else float(number)

    def _long(self) -> int:
        count = self._int()
        magnitude = _join_digits(self._take(2 * abs(count)))
        return -magnitude if count < 0 else magnitude

    def _key(self, depth: int) -> Any:
        self._deadline = self._deadline or time.thread_time() + _MAX_SECONDS
        if time.thread_time() > self._deadline:
            raise ValueError("too slow to read")
        return self._value(depth)

    def _dict(self, depth: int) -> dict[Any, Any]:
        entries = {}
        while self._data[self._position] != ord("0"):
            key = self._key(depth)
            entries[key] = self._value(depth)
        self._position += 1
        return entries


def _join_digits(digits: bytes) -> int:
    """Digits of 15 bits, two bytes each, lowest first. By halves, or it would be quadratic."""
    if len(digits) <= 2:
        return int.from_bytes(digits, "little")
    low = len(digits) // 4
    return _join_digits(digits[: 2 * low]) | _join_digits(digits[2 * low :]) << 15 * low
