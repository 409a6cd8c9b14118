"""When an output is right. Each comparison gives None if it is, else the first lines that differ.

Outputs may be many MB, so none is split whole.
"""

import contextlib
import hashlib
import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest

from evalmill.testkinds.running import rounded

_TOKEN = re.compile(rb"\S+")
_NUMBER = re.compile(rb"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")
_INTEGER = re.compile(rb"[-+]?[0-9]+")
_SHORT_LINE = 1 << 16


@dataclass(frozen=True)
class Difference:
    """A line of the output and the one that was expected. Either is None past its end."""

    number: int
    actual: bytes | None
    expected: bytes | None


def compare(rule: str, actual: bytes, expected: bytes, tolerance: float) -> Difference | None:
    if actual == expected or actual.strip() == expected.strip():
        return None
    if rule == "decimal_lines":
        return _by_lines(actual, expected, _same_decimals)
    if rule == "apps" and _apps_accepts(actual, expected):
        return None
    if rule == "apps":
        return _by_lines(actual, expected, lambda got, wanted: got == wanted)
    return _by_tokens(actual, expected, tolerance)


def digest(rule: str, output: bytes, tolerance: float) -> str:
    """Equal for outputs that differ only in spacing or rounding that `compare` overlooks."""
    if not output.strip():
        return ""
    hashed, close = hashlib.sha256(), rule == "apps" or (rule != "decimal_lines" and tolerance > 0)
    for line in _lines(output):
        for word in _words(line):
            if (close or rule == "decimal_lines") and not word.isalpha():
                word = _number(word, close)
            hashed.update(word + b" ")
        if rule == "decimal_lines" or (rule == "apps" and line):
            hashed.update(b"\n")
    return hashed.hexdigest()


def _number(word: bytes, close: bool) -> bytes:
    """One spelling for a number that has a point or an exponent, and any other word as it is."""
    if _INTEGER.fullmatch(word) or not _NUMBER.fullmatch(word):
        return word
    number = rounded(float(word)) if close else float(word)
    return b"%d" % number if number.is_integer() else repr(number).encode()


def _by_tokens(actual: bytes, expected: bytes, tolerance: float) -> Difference | None:
    last, nothing = 0, (0, None, b"")
    for got, wanted in zip_longest(_tokens(actual), _tokens(expected), fillvalue=nothing):
        if got[2] != wanted[2] and not (tolerance and _is_close(got[2], wanted[2], tolerance)):
            return Difference(got[0] or last + 1, got[1], wanted[1])
        last = got[0]
    return None


def _tokens(text: bytes) -> Iterator[tuple[int, bytes | None, bytes]]:
    for number, line in enumerate(io.BytesIO(text), 1):
        for token in _words(line):
            yield number, line, token


def _words(line: bytes) -> Iterator[bytes]:
    return iter(line.split()) if len(line) < _SHORT_LINE else (m[0] for m in _TOKEN.finditer(line))


def _is_close(got: bytes, wanted: bytes, tolerance: float) -> bool:
    """Absolute or relative. Where an integer is expected, the tolerance would let others pass."""
    if not (_NUMBER.fullmatch(got) and _NUMBER.fullmatch(wanted)):
        return False
    if _INTEGER.fullmatch(wanted):
        # Leading zeros may matter: the answer can be a string of digits.
        whole = _INTEGER.fullmatch(got)
        return not whole and abs(Decimal(got.decode()) - Decimal(wanted.decode())) <= tolerance
    value = float(wanted)
    return math.isfinite(value) and abs(float(got) - value) <= tolerance * max(1.0, abs(value))


def _by_lines(
    actual: bytes, expected: bytes, same: Callable[[bytes, bytes], bool]
) -> Difference | None:
    pairs = zip_longest(_lines(actual), _lines(expected))
    for number, (got, wanted) in enumerate(pairs, 1):
        if got is None or wanted is None or not (got == wanted or same(got, wanted)):
            return Difference(number, got, wanted)
    return None


def _lines(text: bytes) -> Iterator[bytes]:
    return map(bytes.strip, io.BytesIO(text.strip()))


def _same_decimals(got: bytes, wanted: bytes) -> bool:
    try:
        pairs = zip(_words(got), _words(wanted), strict=True)
        return all(Decimal(one.decode()) == Decimal(other.decode()) for one, other in pairs)
    except (ArithmeticError, ValueError):
        return False


def _apps_accepts(actual: bytes, expected: bytes) -> bool:
    """Close floats, one a line; or the same sets of words, or of rounded numbers, in any order."""
    got, wanted = ([line for line in _lines(text) if line] for text in (actual, expected))
    with contextlib.suppress(ValueError):
        pairs = [(float(one), float(other)) for one, other in zip(got, wanted, strict=True)]
        if all(
            one == other or abs(one - other) <= 1e-8 + 1e-5 * abs(other) for one, other in pairs
        ):
            return True
    readings: tuple[Callable[[bytes], object], ...] = (bytes, lambda word: round(float(word), 3))
    for read in readings:
        with contextlib.suppress(ValueError):
            ours, theirs = (
                {frozenset(map(read, line.split())) for line in lines} for lines in (got, wanted)
            )
            if ours == theirs:
                return True
    return False
