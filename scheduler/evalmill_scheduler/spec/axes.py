"""Which lists in a table are axes, and the points that they make."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from evalmill.errors import InputError
from evalmill.plugins.parts import option_types
from evalmill.plugins.registry import Group
from evalmill.wording import quote
from evalmill_scheduler.spec.limits import MAX_CELLS
from evalmill_scheduler.spec.locations import Location, place
from evalmill_scheduler.spec.schema import PART_KEYS

# What a key's type has against a value.
Faults = Callable[[Any], list[ErrorDetails]]


@dataclass(frozen=True, eq=False)
class Axis:
    """It stands where the list did. `path` has the table's key, then parts' names and options."""

    path: tuple[str, ...]
    values: list[Any]


Choice = tuple[Axis, int]


def with_axes(
    shape: type[BaseModel], table: dict[str, Any], at: Location, keys: Sequence[str]
) -> dict[str, Any]:
    """The table with an `Axis` for each list that stands where one value goes, however deep."""
    marked = {}
    # In the order of `keys`, so that labels do not depend on that of the lines.
    for key in (key for key in keys if key in table):
        faults = partial(_faults, _type_of(shape, key))
        marked[key] = _mark(table[key], faults, PART_KEYS.get(key), (*at, key), (key,))
    return marked | {key: value for key, value in table.items() if key not in marked}


def size_of(marked: Any) -> int:
    if isinstance(marked, Axis):
        return sum(map(size_of, marked.values))
    if isinstance(marked, dict | list):
        return math.prod(map(size_of, marked.values() if isinstance(marked, dict) else marked))
    return 1


def points_of(marked: Any) -> Iterator[tuple[Any, list[Choice]]]:
    """Each plain value, with what was chosen for it on the axes that have a choice."""
    if isinstance(marked, Axis):
        for index, item in enumerate(marked.values):
            own = [(marked, index)] if len(marked.values) > 1 else []
            yield from ((value, own + inner) for value, inner in points_of(item))
    elif isinstance(marked, dict | list):
        items = marked.values() if isinstance(marked, dict) else marked
        for point in itertools.product(*map(points_of, items)):
            values = [value for value, _ in point]
            whole = dict(zip(marked, values, strict=True)) if isinstance(marked, dict) else values
            yield whole, [choice for _, choices in point for choice in choices]
    else:
        yield marked, []


def check_distinct(values: Sequence[Any], at: Location) -> None:
    seen = set()
    for value in values:
        if isinstance(value, dict) and value.keys() == {"name"}:
            value = value["name"]
        nested = isinstance(value, dict | list)
        if (key := (repr(value),) if nested else value) in seen:
            shown = "a value" if nested else quote(value) if isinstance(value, str) else value
            raise InputError(f"{place(at)} has {shown} twice. Remove one.")
        seen.add(key)


def _mark(
    value: Any, faults: Faults, group: Group | None, at: Location, path: tuple[str, ...]
) -> Any:
    if not _has_list(value):
        return value
    if isinstance(value, list) and _is_axis(value, faults(value)):
        _check_axis(value, faults, at)
        items = (_mark(item, faults, group, (*at, n), path) for n, item in enumerate(value))
        return Axis(path, list(items))
    if isinstance(value, list):
        if faults(value) and any(isinstance(item, list) for item in value):
            raise InputError(
                f"{place(at)} mixes lists with single values. For an axis, put each choice in a "
                'list of its own: [["a"], ["a", "b"]].'
            )
        return [_mark(item, _no_faults, group, (*at, n), path) for n, item in enumerate(value)]
    part = group and option_types(value, group)
    marked = {}
    for key, item in value.items():
        if part and key in part.options:
            of_option = partial(_faults, part.options[key])
            marked[key] = _mark(item, of_option, part.group, (*at, key), (*path, part.name, key))
        else:
            of_key = partial(_faults_under, faults, key)
            marked[key] = _mark(item, of_key, group, (*at, key), (*path, key))
    return marked


def _is_axis(values: list[Any], faults: Sequence[ErrorDetails]) -> bool:
    """A list that the key takes as it is never makes one, so older sweeps keep their meaning."""
    takes_no_list = all(
        fault["input"] is values and fault["type"] not in ("too_short", "too_long")
        for fault in faults
    )
    of_lists = bool(values) and all(isinstance(value, list) for value in values)
    return bool(faults) and (takes_no_list or of_lists)


def _check_axis(values: list[Any], faults: Faults, at: Location) -> None:
    if not 1 <= len(values) <= MAX_CELLS:
        raise InputError(f"{place(at)} has {len(values):,} values. Give it 1 to {MAX_CELLS:,}.")
    if any(isinstance(value, list) and _is_axis(value, faults(value)) for value in values):
        raise InputError(f"{place(at)} has a list inside its list. Write one list.")
    check_distinct(values, at)


def _has_list(value: Any) -> bool:
    inside = isinstance(value, dict) and any(map(_has_list, value.values()))
    return inside or isinstance(value, list)


@cache
def _type_of(shape: type[BaseModel], key: str) -> TypeAdapter[Any]:
    kind: Any = shape.model_fields[key].annotation
    return TypeAdapter[Any](kind)


def _faults(kind: TypeAdapter[Any], value: Any) -> list[ErrorDetails]:
    try:
        kind.validate_python(value)
    except ValidationError as error:
        return error.errors()
    return []


def _faults_under(faults: Faults, key: str, value: Any) -> list[ErrorDetails]:
    """Those of one key of a table, without those of the table itself."""
    table = {key: value}
    found = (each for each in faults(table) if each["type"] != "extra_forbidden")
    return [fault for fault in found if fault["input"] is not table]


def _no_faults(value: Any) -> list[ErrorDetails]:
    return []
