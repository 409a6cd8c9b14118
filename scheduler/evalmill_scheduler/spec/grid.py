"""Benchmarks × models × harnesses, each cell with its label."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.wording import quote
from evalmill_scheduler.spec.schema import BenchmarkTable
from evalmill_scheduler.spec.sweep import PlannedCell
from evalmill_scheduler.spec.tables import GridModel, GridTable, Tables

Point = TypeVar("Point", bound=BaseModel)


def expand(
    tables: Tables,
    selections: Sequence[tuple[BenchmarkTable, Benchmark, tuple[Problem, ...]]],
    helpers: Mapping[str, Sequence[GridModel]],
) -> tuple[PlannedCell, ...]:
    """`helpers` has the models that each harness names, under the harness's label."""
    servers = {entry.label: entry.server for entry in tables.models}
    rows = {entry.label: entry.row for entry in tables.models}
    cells: dict[str, PlannedCell] = {}
    for (table, benchmark, problems), model_point, harness_point in itertools.product(
        selections, _points(tables.models), _points(tables.harnesses)
    ):
        model_label, model_words, model = model_point
        harness_label, harness_words, harness = harness_point
        column = table.label or benchmark.name
        benchmark_words = [column] if len(selections) > 1 else []
        axis_words = model_words[1:] if len(tables.models) > 1 else model_words
        label = " ".join(benchmark_words + model_words + harness_words) or model_label
        if label in cells:
            raise InputError(f"two cells would both be called {quote(label)}. Change a label.")
        named = helpers[harness_label]
        cells[label] = PlannedCell(
            label=label,
            row=" ".join([rows[model_label], *axis_words, *harness_words]),
            column=column,
            benchmark=benchmark,
            benchmark_options=table.options,
            grading=table.grading,
            problems=problems,
            model=model,
            model_label=model_label,
            harness=harness,
            helpers={entry.label: entry.settings for entry in named},
            servers={"": servers[model_label]} | {entry.label: entry.server for entry in named},
        )
    return tuple(cells.values())


def _points(entries: Sequence[GridTable[Point]]) -> Iterator[tuple[str, list[str], Point]]:
    """Each point's table label, the words that it adds to a cell's label, and its settings."""
    places: dict[str, str] = {}
    for entry in entries:
        for words, settings in entry.points():
            identity = content_hash(settings.model_dump(mode="json", exclude={"prices"}))
            if identity in places:
                raise InputError(
                    f"{places[identity]} and {entry.place} make the same cell"
                    f"{' at ' + ' '.join(words) if words else ''}: a label, a server or a price "
                    "does not tell cells apart. Remove one, or change its settings. Other weights "
                    "under one name need a step or a revision."
                )
            places[identity] = entry.place
            yield entry.label, [entry.label, *words] if len(entries) > 1 else words, settings
