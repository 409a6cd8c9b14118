"""A benchmark whose problems are parsed only when they are asked for."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalmill.benchmarks.loading import (
    NAMED,
    Options,
    installed_name,
    installed_source,
    load_benchmark,
)
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.benchmarks.reading import MAX_BYTES, MAX_LINE_BYTES, Notify
from evalmill.benchmarks.shapes.evalplus import EVALPLUS, problem_of
from evalmill.files.json_records import read_records
from evalmill.files.text import read_lines

_RELEASED_LINE = re.compile(r'\{"task_id": "(\w+/[0-9]+)", ')


@dataclass(frozen=True)
class Catalogue:
    """A benchmark's index: each task id, in order, with a function that gives its problem."""

    name: str
    path: Path | None
    problems: Mapping[str, Callable[[], Problem]]
    environment: str = Benchmark.environment
    notes: tuple[str, ...] = ()
    origin: str = ""
    shape: str = EVALPLUS.name
    language: str = Problem.language

    @classmethod
    def of(cls, read: Benchmark, path: Path | None = None) -> "Catalogue":
        parsed = {each.task_id: functools.partial(_given, each) for each in read.problems}
        described = (read.environment, read.notes, read.origin, read.shape, read.language)
        return cls(read.name, path, parsed, *described)

    def whole(self) -> Benchmark:
        problems = tuple(problem() for problem in self.problems.values())
        return Benchmark(self.name, problems, self.environment, self.notes, self.origin, self.shape)


def open_catalogue(
    name_or_path: str, *, options: Options = None, notify: Notify | None = None
) -> Catalogue:
    """Parsing HumanEval+ takes longer than grading a sample. Any other file is checked whole."""
    name, path = installed_name(name_or_path), None
    if name is None:
        path = Path(os.path.expanduser(name_or_path))  # noqa: PTH111
    elif name in NAMED and not options and isinstance(source := installed_source(name), Path):
        path = source
    if name and path and (problems := _index(path)):
        return Catalogue(name, path, problems)
    return Catalogue.of(load_benchmark(name_or_path, options=options, notify=notify), path)


def _index(path: Path) -> dict[str, Callable[[], Problem]]:
    """Empty unless the file is laid out as EvalPlus releases it."""
    problems: dict[str, Callable[[], Problem]] = {}
    lines = read_lines(
        path, what="benchmark file", max_bytes=MAX_BYTES, max_line_bytes=MAX_LINE_BYTES
    )
    for number, line in enumerate(lines, 1):
        start = _RELEASED_LINE.match(line)
        if not start or start[1] in problems or not line.endswith(("}\n", "}")):
            return {}
        if '"base_input": ' not in line or '"plus_input": ' not in line:
            return {}
        problems[start[1]] = functools.cache(functools.partial(_parsed, line, number, path))
    return problems


def _parsed(line: str, number: int, path: Path) -> Problem:
    return problem_of(next(read_records([line], f"benchmark file {path}", first_line=number)))


def _given(problem: Problem) -> Problem:
    return problem
