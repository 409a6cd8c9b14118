"""A sweep's tables, checked one by one, before any benchmark is loaded."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from evalmill.errors import InputError
from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings, ServerRef
from evalmill.wording import quote
from evalmill_sandbox.environments import ENVIRONMENTS
from evalmill_scheduler.spec import schema
from evalmill_scheduler.spec.limits import MAX_CELLS
from evalmill_scheduler.spec.locations import Location, place
from evalmill_scheduler.spec.parts import named
from evalmill_scheduler.spec.server_ref import EXAMPLE, parse_dialect, parse_server
from evalmill_scheduler.spec.shape import check_shape
from evalmill_scheduler.spec.validation import validate

Point = TypeVar("Point", bound=BaseModel)
Axes = dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class GridTable(Generic[Point]):
    """One table. `settings` has the first value of each axis; an axis has at least two."""

    place: str
    label: str
    settings: Point
    axes: Axes

    @property
    def size(self) -> int:
        return math.prod(len(values) for values in self.axes.values())

    def points(self) -> Iterator[tuple[list[str], Point]]:
        """Each point's settings, after the words that tell it from the others."""
        for values in itertools.product(*self.axes.values()):
            chosen = dict(zip(self.axes, values, strict=True))
            words = [f"{key}={str(value).removesuffix('.0')}" for key, value in chosen.items()]
            yield words, self.settings.model_copy(update=chosen)


@dataclass(frozen=True)
class GridModel(GridTable[ModelSettings]):
    """`row` is its label on a leaderboard, among the models of other sweeps."""

    server: ServerRef
    row: str


@dataclass(frozen=True)
class Tables:
    top: schema.TopTable
    benchmarks: tuple[schema.BenchmarkTable, ...]
    models: tuple[GridModel, ...]
    helpers: tuple[GridModel, ...]
    harnesses: tuple[GridTable[HarnessSettings], ...]


def parse_tables(sweep: dict[str, Any]) -> Tables:
    check_shape(sweep)
    top = _top(sweep)
    models = tuple(_model(table, at) for at, table in _repeated(sweep, "model"))
    labels = Counter(model.label for model in models)
    models = tuple(replace(m, label=m.row) if labels[m.label] > 1 else m for m in models)
    if not models:
        raise InputError(f'the sweep has no model. Add [model], with name = "..." and {EXAMPLE}.')
    helpers = tuple(_model(table, at) for at, table in _repeated(sweep, "helper"))
    harnesses = tuple(_harness(table, at) for at, table in _repeated(sweep, "harness"))
    harnesses = harnesses or (GridTable("[harness]", "baseline", HarnessSettings(), {}),)
    _check_labels(models + helpers)
    _check_labels(harnesses)
    sizes = [len(top.benchmark), sum(m.size for m in models), sum(h.size for h in harnesses)]
    if math.prod(sizes) > MAX_CELLS:
        raise InputError(
            f"the grid has {math.prod(sizes):,} cells (benchmarks × models × harnesses = "
            f"{' × '.join(map(str, sizes))}), and a sweep may have {MAX_CELLS:,}. "
            "Shorten an axis, or split the sweep."
        )
    return Tables(top, _benchmarks(top), models, helpers, harnesses)


def _top(sweep: dict[str, Any]) -> schema.TopTable:
    if "benchmark" in sweep and not isinstance(sweep["benchmark"], list):
        if not isinstance(sweep["benchmark"], str | dict):
            raise InputError('benchmark must be a name or a list of them: benchmark = "starter".')
        sweep = {**sweep, "benchmark": [sweep["benchmark"]]}
    top = validate(schema.TopTable, sweep, ())
    if top.limit is not None and top.problems is not None:
        raise InputError("the sweep has both limit and problems. Keep one.")
    _check_distinct(top.problems or (), ("problems",))
    if "rules" not in top.model_fields_set:
        return top
    if "rules" in top.grading.model_fields_set:
        raise InputError("the sweep has rules both at its top and in [grading]. Keep one.")
    return top.model_copy(update={"grading": top.grading.model_copy(update={"rules": top.rules})})


def _benchmarks(top: schema.TopTable) -> tuple[schema.BenchmarkTable, ...]:
    """Each has the sweep's `grading`, but for the keys that it sets itself."""
    tables: list[schema.BenchmarkTable] = []
    for at, part in enumerate(top.benchmark):
        fields = {"name": part} if isinstance(part, str) else part
        table = validate(schema.BenchmarkTable, fields, ("benchmark", at))
        place_of = place(("benchmark", at))
        for key in table.options.keys() & GradingSettings.model_fields:
            raise InputError(f"{place_of} has {key}. Write it as grading = {{ {key} = ... }}.")
        if table.environment not in (None, *ENVIRONMENTS):
            raise InputError(
                f"{place_of} must have one of the environments {', '.join(ENVIRONMENTS)}."
            )
        grading = top.grading.model_copy(update=table.grading.model_dump(exclude_unset=True))
        tables.append(table.model_copy(update={"grading": grading}))
    return tuple(tables)


def _repeated(sweep: dict[str, Any], key: str) -> list[tuple[Location, dict[str, Any]]]:
    value = sweep.get(key, [])
    if isinstance(value, dict):
        return [((key,), value)]
    if not isinstance(value, list) or not all(isinstance(table, dict) for table in value):
        raise InputError(
            f"{key} must be a table. Write [{key}] on a line of its own with its keys under it, "
            f"or [[{key}]] above each of several."
        )
    if len(value) > MAX_CELLS:
        raise InputError(f"a sweep may have {MAX_CELLS:,} [[{key}]] tables. Split it.")
    return [((key, index), table) for index, table in enumerate(value)]


def _model(table: dict[str, Any], at: Location) -> GridModel:
    is_helper = at[0] == "helper"
    parsed, axes = _with_axes(schema.ModelTable, table, at, () if is_helper else schema.MODEL_AXES)
    if is_helper and parsed.label is None:
        raise InputError(f'{place(at)} has no label. Add label = "...", for a harness to name.')
    server = parse_server(place(at), parsed.url, parsed.endpoint, parsed.api_key_env)
    server = replace(
        server, dialect=parse_dialect(place(at), parsed.dialect), aliases=parsed.aliases
    )
    settings = _narrow(parsed, ModelSettings)
    row = parsed.label or " ".join([parsed.name, *checkpoint_words(parsed.revision, parsed.step)])
    # A revision can be as long as a commit, so it shows only where it tells tables apart.
    label = (parsed.label or parsed.name) if parsed.step is None else row
    return GridModel(place(at), label, settings, axes, server, row)


def checkpoint_words(revision: str | None, step: int | None) -> list[str]:
    marks = {"revision": revision, "step": step}
    return [f"{key}={value}" for key, value in marks.items() if value is not None]


def _harness(table: dict[str, Any], at: Location) -> GridTable[HarnessSettings]:
    table = {"max_attempts": schema.ATTEMPTS_WITH_A_HARNESS, **table}
    parsed, axes = _with_axes(schema.HarnessTable, table, at, schema.HARNESS_AXES)
    repair, _ = named(parsed.repair)
    return GridTable(place(at), parsed.label or repair, _narrow(parsed, HarnessSettings), axes)


def _with_axes(
    shape: type[Point], table: dict[str, Any], at: Location, keys: Sequence[str]
) -> tuple[Point, Axes]:
    lists = {key: table[key] for key in keys if isinstance(table.get(key), list)}
    for key, values in lists.items():
        if not 1 <= len(values) <= MAX_CELLS:
            raise InputError(
                f"{place((*at, key))} has {len(values):,} values. Give it 1 to {MAX_CELLS:,}."
            )
        if any(isinstance(value, list) for value in values):
            raise InputError(f"{place((*at, key))} has a list inside its list. Write one list.")
    parsed = validate(shape, table | {key: values[0] for key, values in lists.items()}, at)
    required = {key: table[key] for key, field in shape.model_fields.items() if field.is_required()}
    axes = {}
    for key, values in lists.items():
        axes[key] = tuple(getattr(validate(shape, required | {key: v}, at), key) for v in values)
        _check_distinct(axes[key], (*at, key))
    return parsed, {key: values for key, values in axes.items() if len(values) > 1}


def _narrow(table: BaseModel, settings: type[Point]) -> Point:
    """It still knows which keys the user set."""
    given = table.model_fields_set & settings.model_fields.keys()
    return settings(**{key: getattr(table, key) for key in given})


def _check_distinct(values: Sequence[str | float], at: Location) -> None:
    seen = set()
    for value in values:
        if value in seen:
            shown = quote(value) if isinstance(value, str) else value
            raise InputError(f"{place(at)} has {shown} twice. Remove one.")
        seen.add(value)


def _check_labels(entries: Sequence[GridTable[Any]]) -> None:
    places: dict[str, str] = {}
    for entry in entries:
        if entry.label in places:
            raise InputError(
                f"{places[entry.label]} and {entry.place} are both called {quote(entry.label)}. "
                'Give each its own label = "...".'
            )
        places[entry.label] = entry.place
