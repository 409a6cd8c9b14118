"""How messages point at a key and quote a value."""

import difflib
import json
import unicodedata
from collections.abc import Iterable

# Keys and list positions, from the top of the file down.
Location = tuple[str | int, ...]

REPEATABLE = ("model", "helper", "harness")
_TABLES = (*REPEATABLE, "grading", "budget")
_LONGEST_QUOTE = 80


def place(location: Location) -> str:
    """`samples`, `[model]` or `prices.prompt in [[model]] 2`. Positions count from 1."""
    if not location:
        return "the sweep"
    table, rest = "", location
    if location[0] in REPEATABLE and len(location) > 1 and isinstance(location[1], int):
        table, rest = f"[[{location[0]}]] {location[1] + 1}", location[2:]
    elif location[0] in _TABLES:
        table, rest = f"[{location[0]}]", location[1:]
    steps = (f" (item {step + 1})" if isinstance(step, int) else f".{cut(step)}" for step in rest)
    return " in ".join(filter(None, ["".join(steps).removeprefix("."), table]))


def cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def quote(text: str) -> str:
    return json.dumps(cut(text), ensure_ascii=False)


def nearest(wrong: str, choices: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    typed = unicodedata.normalize("NFKC", cut(wrong)).casefold()
    found = difflib.get_close_matches(typed, folded, n=1, cutoff=cutoff)
    return folded[found[0]] if found else None


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """A sentence with a space before it, or nothing."""
    right = nearest(wrong, choices)
    return "" if right is None else f" Did you mean {quote(right)}?"
