"""Turning what a program returned into plain data that compares as the original would.

What has no plain equal becomes `(..., type name, contents)`, or `(..., type name)` if it is opaque.
"""

import collections
import contextlib
import gc
import numbers
from collections.abc import Callable, Mapping, Set
from operator import length_hint
from typing import Any

MAX_DEPTH = 100
SCALARS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
PLAIN = SCALARS | {list, tuple, dict, set, frozenset}

# These read a subclass's own data, whatever it overrides.
_BASES: tuple[tuple[type, Callable[[Any], Any]], ...] = (
    (int, int.__int__),
    (float, float.__float__),
    (complex, lambda value: complex.conjugate(value).conjugate()),
    (str, str.__str__),
    (bytes, lambda value: bytes.__getnewargs__(value)[0]),
    (bytearray, lambda value: bytes(memoryview(value))),
    (list, list.copy),
    (tuple, lambda value: tuple(tuple.__iter__(value))),
    (dict, lambda value: dict(dict.items(value))),
    (set, set),
    (frozenset, frozenset),
)


class TooLarge(Exception):
    pass


class TooDeep(Exception):
    pass


def is_foreign(value: Any) -> bool:
    """Whether plain data stands for an object that has no plain equal."""
    return type(value) is tuple and len(value) in (2, 3) and value[0] is ...


def is_opaque(value: Any) -> bool:
    """Whether plain data stands, anywhere in it, for an object whose contents are unknown."""
    if type(value) in SCALARS:
        return False
    if is_foreign(value) and len(value) == 2:
        return True
    items = value.items() if type(value) is dict else value
    return not set(map(type, items)) <= SCALARS and any(map(is_opaque, items))


def outer_layer(value: Any) -> Any:
    """The value as one of the PLAIN types. What it contains is left as it is."""
    kind = type(value)
    if kind in PLAIN:
        return value
    for base, read in _BASES:
        if issubclass(kind, base):
            return read(value)
    library = str(kind.__module__).partition(".")[0]
    if library == "numpy" and hasattr(value, "tolist"):
        contents = value.tolist()
        if value.ndim:
            return (..., "ndarray", contents)
        if type(contents) in PLAIN:
            return contents
    if library == "sympy" and kind.__name__ in ("BooleanTrue", "BooleanFalse"):
        return bool(value)
    if isinstance(value, numbers.Number):
        return _number(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        # A dict's items may not be hashable.
        with contextlib.suppress(TypeError):
            return frozenset(value)
    if isinstance(value, collections.UserList | collections.UserString):
        return outer_layer(value.data)
    if kind is range and len(value[: 2**24 + 1]) > 2**24:
        raise TooLarge
    if kind in (range, collections.deque):
        return (..., kind.__name__, tuple(value))
    return (..., kind.__name__[:80])


def _number(value: Any) -> Any:
    for builtin in (int, float, complex):
        try:
            if value == (same := builtin(value)):
                return same
        except (ArithmeticError, TypeError, ValueError):
            continue
    if isinstance(value, numbers.Rational):
        return (..., "fraction", (int(value.numerator), int(value.denominator)))
    try:
        return (..., "fraction", value.as_integer_ratio())
    except (ArithmeticError, AttributeError, ValueError):
        return (..., type(value).__name__[:80])


def is_plain(value: Any, max_items: int) -> bool:
    """Whether the value is plain through and through. It takes a level at a time, at C's speed."""
    level = [value]
    for _ in range(MAX_DEPTH):
        kinds = set(map(type, level))
        if not kinds <= PLAIN:
            return False
        max_items -= sum(map(length_hint, level))
        if max_items < 0:
            raise TooLarge
        if kinds <= SCALARS:
            return True
        level = gc.get_referents(*level)
    raise TooDeep


def to_plain(value: Any, max_items: int) -> Any:
    """A plain copy, unless it has more items and characters than allowed."""

    def convert(item: Any, depth: int) -> Any:
        nonlocal max_items
        if depth >= MAX_DEPTH:
            raise TooDeep
        item = outer_layer(item)
        max_items -= length_hint(item)
        if max_items < 0:
            raise TooLarge
        kind = type(item)
        if kind in SCALARS:
            return item
        if kind is dict:
            return {convert(key, depth + 1): convert(item[key], depth + 1) for key in item}
        return kind([convert(inner, depth + 1) for inner in item])

    return convert(value, 0)
