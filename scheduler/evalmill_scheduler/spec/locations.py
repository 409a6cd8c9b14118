"""How messages point at a key of the sweep TOML."""

from typing import Any

from evalmill.wording import cut

# Keys and list positions, from the top of the file down.
Location = tuple[str | int, ...]

REPEATABLE = ("model", "helper", "harness")
# Each may be one, or a list of several.
LISTED = (*REPEATABLE, "benchmark")
_TABLES = (*REPEATABLE, "grading", "budget", "stop")


def as_tables(listed: object) -> list[dict[str, Any]]:
    """The value of a `LISTED` key, in which a name stands for a table."""
    items = listed if isinstance(listed, list) else [listed]
    return [item if isinstance(item, dict) else {"name": item} for item in items]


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
