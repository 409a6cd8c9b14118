"""A sweep's tables, checked one by one, before any benchmark is loaded."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalmill.errors import InputError
from evalmill.languages import known_name
from evalmill.settings import GradingSettings, ModelSettings, ServerRef
from evalmill.wording import quote
from evalmill_sandbox.environments import ENVIRONMENTS
from evalmill_scheduler.spec import schema
from evalmill_scheduler.spec.axes import check_distinct, size_of, with_axes
from evalmill_scheduler.spec.limits import MAX_BENCHMARKS, MAX_CELLS
from evalmill_scheduler.spec.locations import REPEATABLE, Location, place
from evalmill_scheduler.spec.methods import NO_HARNESS, GridHarness, harness_table
from evalmill_scheduler.spec.points import Point, parse_points
from evalmill_scheduler.spec.server_ref import EXAMPLE, parse_dialect, parse_server
from evalmill_scheduler.spec.shape import check_shape
from evalmill_scheduler.spec.validation import validate

_MOST_SHOWN = 10**15


@dataclass(frozen=True)
class GridModel:
    """One table. `row` is its label on a leaderboard, among the models of other sweeps."""

    place: str
    label: str
    points: tuple[Point[ModelSettings], ...]
    server: ServerRef
    row: str

    @property
    def settings(self) -> ModelSettings:
        """With the first value of each axis."""
        return self.points[0].settings


@dataclass(frozen=True)
class Tables:
    top: schema.TopTable
    benchmarks: tuple[schema.BenchmarkTable, ...]
    models: tuple[GridModel, ...]
    helpers: tuple[GridModel, ...]
    harnesses: tuple[GridHarness, ...]


def parse_tables(sweep: dict[str, Any]) -> Tables:
    check_shape(sweep)
    top = _top(sweep)
    marked = {key: _marked(sweep, key) for key in REPEATABLE}
    benchmarks = _benchmarks(top)
    _check_size(len(benchmarks), marked["model"], marked["harness"])
    models = tuple(_model(table, at) for at, table in marked["model"])
    labels = Counter(model.label for model in models)
    models = tuple(replace(m, label=m.row) if labels[m.label] > 1 else m for m in models)
    if not models:
        raise InputError(f'the sweep has no model. Add [model], with name = "..." and {EXAMPLE}.')
    helpers = tuple(_model(table, at) for at, table in marked["helper"])
    harnesses = tuple(harness_table(table, at) for at, table in marked["harness"]) or (NO_HARNESS,)
    _check_labels((model.place, model.label) for model in models + helpers)
    _check_labels((harness.place, name) for harness in harnesses for name in harness.names)
    return Tables(top, benchmarks, models, helpers, harnesses)


def _top(sweep: dict[str, Any]) -> schema.TopTable:
    if "benchmark" in sweep and not isinstance(sweep["benchmark"], list):
        if not isinstance(sweep["benchmark"], str | dict):
            raise InputError('benchmark must be a name or a list of them: benchmark = "starter".')
        sweep = {**sweep, "benchmark": [sweep["benchmark"]]}
    if isinstance(sweep.get("language"), str):
        sweep = {**sweep, "language": [sweep["language"]]}
    top = validate(schema.TopTable, sweep, ())
    if top.limit is not None and top.problems is not None:
        raise InputError("the sweep has both limit and problems. Keep one.")
    check_distinct(top.problems or (), ("problems",))
    if "rules" not in top.model_fields_set:
        return top
    if "rules" in top.grading.model_fields_set:
        raise InputError("the sweep has rules both at its top and in [grading]. Keep one.")
    return top.model_copy(update={"grading": top.grading.model_copy(update={"rules": top.rules})})


def _benchmarks(top: schema.TopTable) -> tuple[schema.BenchmarkTable, ...]:
    """Each has the sweep's `grading` and `language`, but for the keys that it sets itself."""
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
        table = table.model_copy(update={"grading": grading})
        if "language" in table.options:
            tables += _in_each(table, table.options["language"], ("benchmark", at, "language"))
        else:
            tables += _in_each(table, [*top.language], ("language",)) if top.language else [table]
    return tuple(tables)


def _in_each(
    table: schema.BenchmarkTable, given: object, at: Location
) -> list[schema.BenchmarkTable]:
    """A name that is unknown here stays, since the cluster may have its package."""
    texts = given if isinstance(given, list) else [given]
    if not 0 < len(texts) <= MAX_BENCHMARKS or not all(isinstance(text, str) for text in texts):
        raise InputError(f'{place(at)} must be a name or a list of them, as in ["cpp", "rust"].')
    names = [known_name(text) or text for text in map(str, texts)]
    check_distinct(names, at)
    several = table.label and len(names) > 1
    return [
        table.model_copy(
            update={"language": name, "label": f"{table.label} {name}" if several else table.label}
        )
        for name in names
    ]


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
    parsed, points = parse_points(schema.ModelTable, ModelSettings, table, at)
    if is_helper and parsed.label is None:
        raise InputError(f'{place(at)} has no label. Add label = "...", for a harness to name.')
    server = parse_server(place(at), parsed.url, parsed.endpoint, parsed.api_key_env)
    server = replace(
        server, dialect=parse_dialect(place(at), parsed.dialect), aliases=parsed.aliases
    )
    row = parsed.label or " ".join([parsed.name, *checkpoint_words(parsed.revision, parsed.step)])
    # A revision can be as long as a commit, so it shows only where it tells tables apart.
    label = (parsed.label or parsed.name) if parsed.step is None else row
    return GridModel(place(at), label, points, server, row)


def checkpoint_words(revision: str | None, step: int | None) -> list[str]:
    marks = {"revision": revision, "step": step}
    return [f"{key}={value}" for key, value in marks.items() if value is not None]


def _marked(sweep: dict[str, Any], key: str) -> list[tuple[Location, dict[str, Any]]]:
    axes = {"model": schema.MODEL_AXES, "helper": (), "harness": schema.HARNESS_AXES}[key]
    shape = schema.TABLES[(key,)]
    return [(at, with_axes(shape, table, at, axes)) for at, table in _repeated(sweep, key)]


def _check_size(benchmarks: int, *grids: Sequence[tuple[Location, dict[str, Any]]]) -> None:
    sizes = [benchmarks, *(sum(size_of(table) for _, table in grid) or 1 for grid in grids)]
    if (cells := math.prod(sizes)) > MAX_CELLS:
        has = "far too many cells"
        if cells < _MOST_SHOWN:
            factors = " × ".join(map(str, sizes))
            has = f"{cells:,} cells (benchmarks × models × harnesses = {factors})"
        raise InputError(
            f"the grid has {has}, and a sweep may have {MAX_CELLS:,}. "
            "Shorten an axis, or split the sweep."
        )


def _check_labels(labels: Iterable[tuple[str, str]]) -> None:
    places: dict[str, str] = {}
    for where, label in labels:
        if label in places:
            raise InputError(
                f"{places[label]} and {where} are both called {quote(label)}. "
                'Give each its own label = "...".'
            )
        places[label] = where
