"""When a value is a right answer: EvalPlus 0.3.1's rules, on plain data."""

import cmath
import contextlib
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

from evalmill_sandbox.reading import LargeValue, Value
from evalmill_sandbox.runner.digest import Digest
from evalmill_sandbox.runner.plain import TooDeep, is_foreign

# What EvalPlus allows once a problem turns out to have float answers.
FLOAT_ATOL = 1e-6
_RTOL = 1e-7
_NUMBERS = (bool, int, float, complex)
_ROWS = (list, tuple)

Returned = Value | LargeValue
Arguments = Callable[[], Sequence[Any]]


def is_right(
    rule: str, actual: Returned, expected: Returned, arguments: Arguments, atol: float
) -> bool | None:
    """None if the answer depends on a value that is known only by its digest."""
    if rule == "anything":
        return True
    if rule == "not_none":
        return _is_something(actual, booleans=True) == _is_something(expected, booleans=False)
    if _equal(actual, expected):
        return True
    if rule in _ALSO_RIGHT and isinstance(actual, Value):
        try:
            if _ALSO_RIGHT[rule](actual.data, arguments(), atol):
                return True
        except (ArithmeticError, TypeError, ValueError):
            pass
    if rule == "equal_or_first":
        if isinstance(expected, LargeValue) or isinstance(actual, LargeValue):
            return None
        if is_wrapped(expected.data):
            first = Value(expected.data[0], type(expected.data[0]).__name__)
            if is_right("equal", actual, first, arguments, atol):
                return True
    if rule == "polynomial_root":
        return False
    if isinstance(actual, LargeValue) or isinstance(expected, LargeValue):
        tolerant = atol and _may_be_numbers(actual) and _may_be_numbers(expected)
        return None if tolerant or rule == "same_set" else False
    if rule == "same_set" and _same_set(actual.data, expected.data):
        return True
    same_type = actual.type_name == expected.type_name
    return bool(atol) and same_type and _close(actual.data, expected.data, atol)


def is_wrapped(answer: Any) -> bool:
    """APPS stores many answers in a list of one."""
    return type(answer) is list and len(answer) == 1


def is_nearly(actual: Any, expected: Any) -> bool:
    """Equal, but that any number will do for a float that it is close to, however deep."""
    if type(expected) is float:
        return type(actual) is not bool and _close(actual, expected, FLOAT_ATOL, FLOAT_ATOL)
    if type(actual) is not type(expected) or type(expected) not in (*_ROWS, dict):
        return bool(actual == expected)
    if type(expected) is dict:
        same = actual.keys() == expected.keys()
        return same and all(is_nearly(actual[key], expected[key]) for key in expected)
    return len(actual) == len(expected) and all(map(is_nearly, actual, expected))


def _equal(actual: Returned, expected: Returned) -> bool:
    if isinstance(actual, Value) and isinstance(expected, Value):
        # Every NaN that is read is one object, so in a list it equals itself.
        return [actual.data] == [expected.data]
    try:
        return _hash(actual) == _hash(expected)
    except TooDeep:
        return False


def _hash(result: Returned) -> bytes:
    return result.hash if isinstance(result, LargeValue) else Digest(result.data, sys.maxsize).hash


def _is_something(result: Returned, *, booleans: bool) -> bool:
    if isinstance(result, LargeValue):
        return True
    return result.data is not None and not (booleans and result.data is False)


def _may_be_numbers(result: Returned) -> bool:
    return result.numeric if isinstance(result, LargeValue) else type(result.data) in _ROWS


def _close(actual: Any, expected: Any, atol: float, rtol: float = _RTOL) -> bool:
    """`numpy.allclose`, without its broadcasting."""
    actual, expected = _as_real(_array_rows(actual)), _array_rows(expected)
    if type(actual) in _ROWS and type(expected) in _ROWS:
        pairs = zip(actual, expected, strict=True)
        return len(actual) == len(expected) and all(_close(*pair, atol) for pair in pairs)
    if type(actual) not in _NUMBERS or type(expected) not in _NUMBERS:
        return False
    if actual is expected or actual == expected:
        return True
    try:
        gap = abs(actual - expected)
        return cmath.isfinite(expected) and bool(gap <= atol + rtol * abs(expected))
    except OverflowError:
        return False


def _array_rows(value: Any) -> Any:
    return value[2] if is_foreign(value) and value[1:2] == ("ndarray",) and value[2:] else value


def _as_real(value: Any) -> Any:
    """A fraction, a decimal or a complex number on the real line as a float; all else as it is."""
    if is_foreign(value) and value[1] == "fraction":
        with contextlib.suppress(ArithmeticError, IndexError, TypeError):
            return operator.truediv(*value[2])
    return value.real if type(value) is complex and not value.imag else value


def _same_set(actual: Any, expected: Any) -> bool:
    try:
        return members(actual) == members(expected)
    except (TypeError, IndexError):
        return False


def members(value: Any) -> set[Any]:
    return set(value[2] if is_foreign(value) else value)


def _is_zero(actual: Any, arguments: Sequence[Any], atol: float) -> bool:
    return bool(actual == 0)


def _is_root(actual: Any, arguments: Sequence[Any], atol: float) -> bool:
    (coefficients,) = arguments
    root = _as_real(actual)
    terms = (factor * math.pow(root, power) for power, factor in enumerate(coefficients))
    return bool(abs(sum(terms)) <= atol)


def _is_pyramid_surface(actual: Any, arguments: Sequence[Any], atol: float) -> bool:
    """With the height taken as upright, where the reference takes it along a face."""
    edge, height = arguments
    slant = math.sqrt((edge / 2) ** 2 + height**2)
    return bool(abs(actual - round(edge**2 + 2 * (edge * slant))) <= atol)


def _is_padded_distance(actual: Any, arguments: Sequence[Any], atol: float) -> bool:
    """With the shorter number padded by zeros, where the reference cuts the longer."""
    first, second = map(str, arguments)
    pairs = zip(first.zfill(len(second)), second.zfill(len(first)), strict=True)
    return bool(actual == sum(abs(int(one) - int(other)) for one, other in pairs))


_ALSO_RIGHT = {
    "equal_or_zero": _is_zero,
    "polynomial_root": _is_root,
    "pyramid_surface": _is_pyramid_surface,
    "padded_digit_distance": _is_padded_distance,
}
