"""Benchmarks × models × harnesses, each cell with its label."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.settings import ModelSettings, Settings
from evalmill.wording import quote
from evalmill_scheduler.spec.axis_words import spelled
from evalmill_scheduler.spec.methods import HarnessPoint
from evalmill_scheduler.spec.schema import BenchmarkTable
from evalmill_scheduler.spec.sweep import PlannedCell
from evalmill_scheduler.spec.tables import GridModel


@dataclass(frozen=True)
class CheckedHarness:
    """One point of the table at `place`, with what building it showed."""

    place: str
    point: HarnessPoint
    helpers: Sequence[GridModel]


def expand(
    selections: Sequence[tuple[BenchmarkTable, Benchmark, tuple[Problem, ...]]],
    models: Sequence[GridModel],
    harnesses: Sequence[CheckedHarness],
) -> tuple[PlannedCell, ...]:
    harnesses = _distinct(harnesses)
    several_names = len({each.point.name for each in harnesses}) > 1
    cells: dict[str, PlannedCell] = {}
    for (table, benchmark, problems), (entry, axis_words, model), harness in itertools.product(
        selections, _model_points(models), harnesses
    ):
        point, column = harness.point, table.label or benchmark.name
        own = [*axis_words, *[point.name] * several_names, *point.words]
        words = [*[column] * (len(selections) > 1), *[entry.label] * (len(models) > 1), *own]
        label = " ".join(words) or entry.label
        if label in cells:
            raise InputError(f"two cells would both be called {quote(label)}. Change a label.")
        cells[label] = PlannedCell(
            label=label,
            row=" ".join([entry.row, *own]),
            column=column,
            benchmark=benchmark,
            benchmark_options=table.options,
            grading=table.grading,
            problems=problems,
            model=model,
            model_label=entry.label,
            harness=point.settings,
            helpers={each.label: each.settings for each in harness.helpers},
            servers={"": entry.server} | {each.label: each.server for each in harness.helpers},
            method=point.method,
        )
    return tuple(cells.values())


def _model_points(
    models: Sequence[GridModel],
) -> Iterator[tuple[GridModel, list[str], ModelSettings]]:
    places: dict[str, str] = {}
    for entry in models:
        for point in entry.points:
            identity, words = _identity(point.settings), spelled(point.words)
            if identity in places:
                raise _same_cell(places[identity], entry.place, words)
            places[identity] = entry.place
            yield entry, words, point.settings


def _distinct(harnesses: Sequence[CheckedHarness]) -> list[CheckedHarness]:
    """A reduced point gives way to another with its settings."""
    kept: dict[str, CheckedHarness] = {}
    for each in sorted(harnesses, key=lambda each: each.point.reduced):
        first = kept.setdefault(_identity(each.point.settings), each)
        if first is not each and not each.point.reduced:
            raise _same_cell(first.place, each.place, each.point.words)
    return [each for each in harnesses if kept[_identity(each.point.settings)] is each]


def _identity(settings: Settings) -> str:
    return content_hash(settings.model_dump(mode="json", exclude={"prices"}))


def _same_cell(first: str, second: str, words: Sequence[str]) -> InputError:
    return InputError(
        f"{first} and {second} make the same cell{' at ' + ' '.join(words) if words else ''}: a "
        "label, a server or a price does not tell cells apart. Remove one, or change its "
        "settings. Other weights under one name need a step or a revision."
    )
