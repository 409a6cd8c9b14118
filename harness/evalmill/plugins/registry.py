"""Finding agents, validators, strategies, selectors and benchmarks through entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from evalmill.errors import InputError
from evalmill.wording import did_you_mean

Group = Literal["agents", "validators", "strategies", "selectors", "benchmarks"]

SINGULAR: dict[Group, str] = {
    "agents": "agent",
    "validators": "validator",
    "strategies": "repair strategy",
    "selectors": "selector",
    "benchmarks": "benchmark",
}


def names(group: Group) -> list[str]:
    return sorted(_registered(group))


@cache
def load(group: Group, name: str) -> Any:
    """What an installed package registered under `name`. A name is never an import path."""
    what = SINGULAR[group]
    points = _registered(group).get(name)
    if not points:
        raise InputError(
            f"There is no {what} named {name!r}.{did_you_mean(name, names(group), repr)} "
            f"Installed: {', '.join(names(group)) or 'none'}."
        )
    if len(points) > 1:
        raise InputError(
            f"The {what} {name!r} is registered more than once, as {' and '.join(sorted(points))}. "
            "Uninstall one of the packages."
        )
    (point,) = points.values()
    try:
        return point.load()
    except Exception as error:
        raise InputError(
            f"The {what} {name!r} ({point.value}) could not be loaded: "
            f"{type(error).__name__}: {error}. Fix or reinstall its package."
        ) from error


@cache
def _registered(group: Group) -> dict[str, dict[str, EntryPoint]]:
    found: dict[str, dict[str, EntryPoint]] = {}
    for point in entry_points(group=f"evalmill.{group}"):
        found.setdefault(point.name, {})[point.value] = point
    return found
