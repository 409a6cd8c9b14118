"""Putting the values of flags into a sweep, and naming the flag when its value is refused."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from evalmill.errors import InputError
from evalmill.wording import counted, quote
from evalmill_scheduler.spec.assignments import OF_WEIGHTS, Override
from evalmill_scheduler.spec.locations import LISTED, Location, as_tables, place
from evalmill_scheduler.spec.schema import PART_KEYS, TABLES

# Each place that a flag has set, with that flag.
Changed = dict[Location, str]

_PARTS = ("benchmark", *PART_KEYS)
_OF_ONE_TABLE = (*OF_WEIGHTS, "label")
_SERVER = ("url", "endpoint")
# Keys that cannot stand beside the one that is set.
_DISPLACED = {
    "url": ("endpoint",),
    "endpoint": ("url", "api_key_env"),
    "limit": ("problems",),
    "problems": ("limit",),
}


def with_overrides(
    sweep: dict[str, Any], overrides: Sequence[Override]
) -> tuple[dict[str, Any], Changed]:
    """Later ones win. What a flag displaces is only ever the file's: two flags are an error."""
    sweep, changed = copy.deepcopy(sweep), Changed()
    for override in overrides:
        for at, table, key in list(_places(sweep, (), override.key, override)):
            value = copy.deepcopy(override.value)
            if override.flag == "--benchmark":
                value = _with_their_tables(value, sweep.get("benchmark", []))
            elif override.flag == "--language":
                for each in as_tables(sweep.get("benchmark", [])):
                    each.pop("language", None)
            elif _kind(at) in ((), ("model",), ("helper",)):
                for other in _DISPLACED.get(str(key), ()):
                    if flag := changed.get((*at, other)):
                        raise InputError(f"Give {flag} or {override.flag}, not both.")
                    table.pop(other, None)
            table[key], changed[(*at, key)] = value, override.flag
    return sweep, changed


def stale_labels(written: dict[str, Any], sweep: dict[str, Any]) -> Iterator[str]:
    """The labels that the file gave to other weights than they stand for now."""
    models = (as_tables(each.get("model", [])) for each in (written, sweep))
    for was, now in zip(*models, strict=False):
        other = any(was[key] != now.get(key) for key in was.keys() & OF_WEIGHTS)
        if other and "label" in was and was["label"] == now.get("label"):
            yield str(was["label"])


def blame(message: str, changed: Changed) -> str | None:
    """The message with the flag in it, if it is about something that a flag set."""
    for at, flag in reversed(changed.items()):
        if message.startswith(f"{place(at)} ") and at[-1] not in LISTED:
            return flag + message.removeprefix(place(at))
        unknown = (f"unknown key {quote(str(k))} in {place(at[:n])}" for n, k in enumerate(at))
        key, _, table = place(at).partition(" in ")
        inside = message.startswith(tuple(key + mark for mark in ". ")) and table in message
        whole = len(at) == 1 and message.startswith(f"{at[0]} must ")
        if inside or whole or message.startswith(tuple(unknown)):
            return f"{flag}: {message}"
    return None


def _kind(at: Location) -> tuple[str, ...]:
    return tuple(step for step in at if isinstance(step, str))


def _places(
    node: Any, at: Location, steps: Sequence[str], override: Override
) -> Iterator[tuple[Location, Any, str | int]]:
    """Each table or list that the key leads to, with the key in it. Missing tables are made."""
    if isinstance(node, list):
        picked = _picked(node, at, steps, override)
        keys: Sequence[str | int] = range(len(node)) if picked is None else picked
        rest = steps if picked is None else steps[1:]
    else:
        keys, rest = steps[:1], steps[1:]
    for key in keys:
        if not rest:
            yield at, node, key
            continue
        here = (*at, key)
        child = node[key] if isinstance(key, int) else node.setdefault(key, {})
        if isinstance(child, str) and set(_PARTS) & set(_kind(here)):
            child = node[key] = {"name": child}
        if not isinstance(child, dict | list):
            raise InputError(f"{override.flag}: {place(here)} is no table, and has no keys.")
        if isinstance(child, dict) and at == () and key in LISTED:
            picks = len(rest) > 1 and (rest[0].isdecimal() or _is_called(child, rest[0]))
            if key == "benchmark" or (picks and rest[0] not in TABLES[(key,)].model_fields):
                child = node[key] = [child]
        yield from _places(child, here, rest, override)


def _picked(
    items: list[Any], at: Location, steps: Sequence[str], override: Override
) -> list[int] | None:
    """The items that the next step names by number, label or name. None if it is a key of all."""
    step, listed = steps[0], ".".join(_kind(at))
    if step.isdecimal() and len(step) < 9 and 1 <= int(step) <= len(items):
        return [int(step) - 1]
    shape = TABLES.get(_kind(at))
    called = [number for number, item in enumerate(items) if _is_called(item, step)]
    if called and not (shape and step in shape.model_fields):
        return called
    if step.isdecimal() or not items:
        has = counted(len(items), "item")
        raise InputError(f"{override.flag}: {listed} has {has}, counted from 1.")
    servers = {str([item.get(key) for key in _SERVER]) for item in items if isinstance(item, dict)}
    if (step in _OF_ONE_TABLE and len(items) > 1) or (step in _SERVER and len(servers) > 1):
        raise InputError(
            f"{override.flag} is for one {listed}, and the sweep has {len(items):,}. Say which, by "
            f"its label or its number, as in --set {listed}.2.{step}=..."
        )
    return None


def _is_called(item: object, name: str) -> bool:
    return name in (item.get("label"), item.get("name")) if isinstance(item, dict) else item == name


def _with_their_tables(names: Any, written: object) -> list[object]:
    """A benchmark that the file has too keeps the options that it has there."""
    tables = [
        each
        for each in (written if isinstance(written, list) else [written])
        if isinstance(each, dict)
    ]
    chosen: list[object] = []
    for name in names:
        chosen += [t for t in tables if str(t.get("name")).lower() == name.lower()] or [name]
    return chosen
