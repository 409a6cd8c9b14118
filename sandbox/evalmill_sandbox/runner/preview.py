"""A value as a person would write it: short, quick however large it is, and the same every time."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Any

from evalmill_sandbox.runner.plain import is_foreign, outer_layer

_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}


def preview(value: Any, width: int = 300) -> str:
    text = ""
    for piece in _pieces(value, width):
        text += piece
        if len(text) > width:
            return text[:width] + "..."
    return text


def _pieces(value: Any, width: int) -> Iterator[str]:
    value = outer_layer(value)
    kind = type(value)
    if is_foreign(value):
        name = value[1] if type(value[1]) is str else "unknown"
        if len(value) == 2:
            yield f"<{name} object>"
        else:
            yield f"{name}("
            yield from _pieces(value[2], width)
            yield ")"
    elif kind in (str, bytes):
        yield repr(value[: width + 1])
    elif kind is int and value.bit_length() > 2000:
        yield f"<an integer of {value.bit_length()} bits, ending in {abs(value) % 10**12:012}>"
    elif kind not in _BRACKETS:
        yield repr(value)
    elif kind in (set, frozenset) and not value:
        yield "set()"
    else:
        yield _BRACKETS[kind][0]
        for position, item in enumerate(_in_order(value, width)):
            yield ", " if position else ""
            yield from _pieces(item, width)
            if kind is dict:
                yield ": "
                yield from _pieces(value[item], width)
        yield ",)" if kind is tuple and len(value) == 1 else _BRACKETS[kind][1]


def _in_order(items: Any, width: int) -> Iterable[Any]:
    """A set's own order changes from one process to the next."""
    if type(items) not in (set, frozenset):
        return items  # type: ignore[no-any-return]
    if set(map(type, items)) in ({int}, {str}):
        return heapq.nsmallest(width, items)
    # Half the width, or sets within sets would take exponential time.
    return heapq.nsmallest(width, items, key=lambda item: width and preview(item, width // 2))
