"""The problems that a sweep file's cells are graded against: its own, or a benchmark's."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from evalmill.benchmarks import NAMED, Problem
from evalmill.benchmarks.catalogue import Catalogue
from evalmill.benchmarks.in_language import language_in, name_in
from evalmill.benchmarks.loading import installed_name, is_published
from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, tier_notes, tiers_of
from evalmill_cli.grade.catalogues import open_aloud
from evalmill_cli.grade.request import GradeRequest
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT

_Options = dict[str, JsonValue]


class SweepProblems:
    """`--benchmark` replaces the problems of the cells whose ids it has."""

    def __init__(self, request: GradeRequest, reader: SweepReader) -> None:
        self._request, self._reader = request, reader
        self._opened: dict[str, Catalogue] = {}
        self._distinct: dict[str, Problem] = {}

    @property
    def files(self) -> list[Path]:
        return [each.path for each in self._opened.values() if each.path]

    def stored(self, cell: Cell) -> dict[str, Problem]:
        """One copy of each in memory, however many cells have it."""
        found = (self._reader.problem(cell, task_id) for task_id in cell.problems)
        return {e.task_id: self._distinct.setdefault(e.digest, e) for e in found if e}

    def check_benchmarks(self, cells: list[Cell]) -> None:
        """Before `choose`, which might download another benchmark in place of a mistaken one."""
        for name in self._request.benchmarks:
            if not any(self._fits(name, cell) for cell in cells):
                raise InputError(
                    f"{name} does not have the problems of any cell of {self._reader.path}. "
                    "Check its options, or leave --benchmark out to use those that the file names."
                )

    def choose(self, cell: Cell, stored: dict[str, Problem]) -> tuple[Cell, dict[str, Problem]]:
        """The cell's problems, and the cell as it is with them."""
        for name in self._request.benchmarks:
            if self._fits(name, cell):
                return self._replaced(cell, name)
        if len(stored) == len(cell.problems):
            return cell, stored
        if _is_built_in(cell.benchmark) and self._fits(cell.benchmark, cell):
            return self._replaced(cell, cell.benchmark)
        raise InputError(
            f"{self._reader.path} does not hold the problems of {cell.benchmark}. Give a "
            f"benchmark that has all {len(cell.problems):,} with --benchmark and --option."
        )

    def check_options_used(self) -> None:
        if self._request.options and not self._opened:
            flag = "--language" if self._request.options.keys() == {"language"} else "--option"
            raise InputError(
                f"{self._reader.path} holds its own problems, which {flag} cannot change. "
                "Add --benchmark to replace them."
            )

    def check_tests(self, cell: Cell, problems: Iterable[Problem]) -> None:
        store = TestStore()
        if gone := [each.task_id for each in problems if not all(map(store.has, each.stored))]:
            origin = f" ({cell.benchmark_origin})" if cell.benchmark_origin else ""
            others = f" and {len(gone) - 1:,} more" if gone[1:] else ""
            raise InputError(
                f"The large tests of {gone[0]}{others} are not in {self._reader.path}, and are "
                f"gone from {store.folder}. They came from {cell.benchmark}{origin}. "
                "Give that benchmark with --benchmark to bring them back."
            )

    def _options(self, name: str, cell: Cell) -> _Options:
        """The cell's own benchmark keeps the options that it had, unless flags say otherwise."""
        called = installed_name(name) or Path(name.removesuffix(".gz")).stem
        is_own = cell.benchmark in (called, name_in(called, language_in(cell.environment)))
        own = cell.benchmark_options if is_own else {}
        return {**own, **self._request.options}

    def _open(self, name: str, cell: Cell) -> Catalogue:
        options = self._options(name, cell)
        key = json.dumps([name, options], sort_keys=True)
        if key not in self._opened:
            self._opened[key] = open_aloud(name, options)
        return self._opened[key]

    def _fits(self, name: str, cell: Cell) -> bool:
        catalogue = self._open(name, cell)
        in_its_language = catalogue.language == language_in(cell.environment)
        return in_its_language and catalogue.problems.keys() >= set(cell.problems)

    def _replaced(self, cell: Cell, name: str) -> tuple[Cell, dict[str, Problem]]:
        catalogue = self._open(name, cell)
        problems = {task_id: catalogue.problems[task_id]() for task_id in cell.problems}
        # A sweep may have given its own environment to a benchmark that names none.
        names_one = catalogue.environment != DEFAULT_ENVIRONMENT
        cell = replace(
            cell,
            benchmark=catalogue.name,
            column=cell.column if catalogue.name == cell.benchmark else catalogue.name,
            benchmark_digest=catalogue.whole().digest,
            benchmark_size=len(catalogue.problems),
            benchmark_options=self._options(name, cell),
            environment=catalogue.environment if names_one else cell.environment,
            tiers=tiers_of(problems.values()),
            benchmark_notes=catalogue.notes + tier_notes(problems.values()),
            benchmark_origin=catalogue.origin,
        )
        return cell, problems


def _is_built_in(name: str) -> bool:
    """A sweep file may be someone else's, so it can name one of these but never a path."""
    return name in NAMED or (is_published(name) and installed_name(name) == name)
