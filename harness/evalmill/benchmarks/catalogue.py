"""A benchmark whose problems are parsed only when they are asked for."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalmill.benchmarks.jsonl import MAX_BYTES, problem_of, read_benchmark
from evalmill.benchmarks.loading import NAMED, locate
from evalmill.benchmarks.problem import Benchmark, Problem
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

    def whole(self) -> Benchmark:
        return Benchmark(self.name, tuple(problem() for problem in self.problems.values()))


def open_catalogue(name_or_path: str) -> Catalogue:
    """Parsing HumanEval+ takes longer than grading a sample. A user's file is checked whole."""
    name, source = locate(name_or_path)
    path = source if isinstance(source, Path) else None
    if path and name_or_path in NAMED and (problems := _index(path)):
        return Catalogue(name, path, problems)
    benchmark = source if isinstance(source, Benchmark) else read_benchmark(name, source)
    parsed = {each.task_id: functools.partial(_given, each) for each in benchmark.problems}
    return Catalogue(name, path, parsed, benchmark.environment)


def _index(path: Path) -> dict[str, Callable[[], Problem]]:
    """Empty unless the file is laid out as EvalPlus releases it."""
    problems: dict[str, Callable[[], Problem]] = {}
    for number, line in enumerate(read_lines(path, what="benchmark file", max_bytes=MAX_BYTES), 1):
        start = _RELEASED_LINE.match(line)
        if not start or start[1] in problems or not line.endswith(("}\n", "}")):
            return {}
        problems[start[1]] = functools.cache(functools.partial(_parsed, line, number, path))
    return problems


def _parsed(line: str, number: int, path: Path) -> Problem:
    return problem_of(next(read_records([line], f"benchmark file {path}", first_line=number)))


def _given(problem: Problem) -> Problem:
    return problem
