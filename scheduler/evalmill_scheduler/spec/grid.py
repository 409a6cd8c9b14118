"""Benchmarks × models × harnesses, each cell with its label."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.settings import ModelSettings, Settings
from evalmill.wording import quote
from evalmill_scheduler.spec.axis_words import spelled
from evalmill_scheduler.spec.methods import HarnessPoint
from evalmill_scheduler.spec.needs import Needs, check_names
from evalmill_scheduler.spec.points import Point
from evalmill_scheduler.spec.schema import BenchmarkTable
from evalmill_scheduler.spec.sweep import PlannedCell
from evalmill_scheduler.spec.tables import GridModel


@dataclass(frozen=True)
class CheckedModel:
    """One point of a table, with what building it showed. `needs` has its helpers' too."""

    table: GridModel
    point: Point[ModelSettings]
    needs: Needs
    helpers: Sequence[GridModel]


@dataclass(frozen=True)
class CheckedHarness:
    place: str
    point: HarnessPoint
    needs: Needs
    helpers: Sequence[GridModel]


def expand(
    selections: Sequence[tuple[BenchmarkTable, Benchmark, tuple[Problem, ...]]],
    models: Sequence[CheckedModel],
    harnesses: Sequence[CheckedHarness],
    digests: Mapping[str, str],
) -> tuple[PlannedCell, ...]:
    """`digests` are those of the plugins' code."""
    _check_distinct(models)
    harnesses = _distinct(harnesses)
    check_names([*(each.needs for each in models), *(each.needs for each in harnesses)])
    several_models = len({each.table.label for each in models}) > 1
    several_names = len({each.point.name for each in harnesses}) > 1
    cells: dict[str, PlannedCell] = {}
    for (table, benchmark, problems), model, harness in itertools.product(
        selections, models, harnesses
    ):
        entry, point, column = model.table, harness.point, table.label or benchmark.name
        own = [*spelled(model.point.words), *[point.name] * several_names, *point.words]
        words = [*[column] * (len(selections) > 1), *[entry.label] * several_models, *own]
        label = " ".join(words) or entry.label
        if label in cells:
            raise InputError(f"two cells would both be called {quote(label)}. Change a label.")
        helpers, needs = [*harness.helpers, *model.helpers], harness.needs | model.needs
        cells[label] = PlannedCell(
            label=label,
            row=" ".join([entry.row, *own]),
            column=column,
            benchmark=benchmark,
            benchmark_options=table.options,
            grading=table.grading,
            problems=problems,
            model=model.point.settings,
            model_label=entry.label,
            harness=point.settings,
            helpers={each.label: each.settings for each in helpers},
            servers={"": entry.server} | {each.label: each.server for each in helpers},
            method=point.method,
            once=tuple(sorted(needs.once)),
            plugins={key: digests[key] for key in sorted(needs.plugins & digests.keys())},
        )
    return tuple(cells.values())


def _check_distinct(models: Sequence[CheckedModel]) -> None:
    seen: dict[str, CheckedModel] = {}
    for each in models:
        if (first := seen.setdefault(_identity(each.point.settings), each)) is not each:
            raise _same_cell(first.table.place, each.table.place, spelled(each.point.words))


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
