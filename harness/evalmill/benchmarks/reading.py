"""From a benchmark's file, or its text, to its problems. Nothing in it is run."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.benchmarks.shapes import shape_of
from evalmill.benchmarks.shapes.fields import Reading, Shape, texts_of
from evalmill.benchmarks.tags import own_tags
from evalmill.errors import InputError
from evalmill.files.json_records import Record, brief, read_records
from evalmill.files.parquet_records import is_parquet, read_parquet
from evalmill.files.text import read_lines
from evalmill.languages import PYTHON
from evalmill_sandbox.environments import environment_for

MAX_BYTES = 64 << 30
MAX_LINE_BYTES = 1 << 30
MAX_PROBLEMS = 1_000_000
_MOST_NOTES = 12
_WHAT = "benchmark file"

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Rows:
    """Records, and how messages name them."""

    source: str
    records: Iterable[Record]

    @classmethod
    def of_file(cls, path: Path) -> "Rows":
        source = f"{_WHAT} {path}"
        if is_parquet(path):
            return cls(source, read_parquet(path, source, MAX_BYTES))
        lines = read_lines(path, what=_WHAT, max_bytes=MAX_BYTES, max_line_bytes=MAX_LINE_BYTES)
        return cls(source, read_records(lines, source))

    @classmethod
    def of_text(cls, name: str, text: str) -> "Rows":
        source = f"benchmark {name}"
        return cls(source, read_records(io.StringIO(text, newline=None), source))


def read_rows(name: str, rows: Rows, reading: Reading) -> Benchmark:
    problems: list[Problem] = []
    seen: dict[str, int] = {}
    shapes: dict[str, Shape] = {}
    unit = "line"
    for record in rows.records:
        shape, unit = shape_of(record, reading), record.unit
        shapes[shape.name] = shape
        _add_requirements(record, reading)
        problem = shape.read(record, reading)
        if problem and (tags := own_tags(record)):
            problem = replace(problem, tags={**tags, **problem.tags})
        if len({each.environment for each in shapes.values()} | _wanted(reading)) > 1:
            raise record.error(
                "BigCodeBench's problems have an environment of their own, so a file with them "
                'can have no "requirements" and no other problems. Split it.'
            )
        record.fields.clear()  # The next row may be as large.
        if problem is None:
            continue
        if problems and problem.language != problems[0].language:
            raise record.error(
                f"it is in {problem.language}, and the first problem in {problems[0].language}. "
                "A file holds one language: split it."
            )
        if problem.task_id in seen:
            raise record.error(
                f"task_id {brief(problem.task_id)} is also on {unit} {seen[problem.task_id]}. "
                "Give each problem its own."
            )
        if len(problems) == MAX_PROBLEMS:
            raise record.error(f"there are more than the limit of {MAX_PROBLEMS:,} problems.")
        seen[problem.task_id] = record.line
        problems.append(problem)
    if not problems:
        need = "None of its rows has tests." if shapes else "It needs one JSON object a line."
        raise InputError(f"The {rows.source} holds no problems. {need}")
    own = next(iter(shapes.values())).environment
    notes = [
        f"{message} ({unit} {line}" + (f" and {count - 1:,} more)." if count > 1 else ").")
        for message, (line, count) in list(reading.notes.items())[:_MOST_NOTES]
    ]
    language = problems[0].language
    if language != PYTHON and reading.requirements:
        raise InputError(
            f'The {rows.source} has "requirements", which are Python packages, but its problems '
            f"are in {language}. Remove them."
        )
    environment = own or (environment_for(reading.requirements) if language == PYTHON else language)
    return Benchmark(name, tuple(problems), environment, tuple(notes), shape=", ".join(shapes))


def _wanted(reading: Reading) -> set[None]:
    return {None} if reading.requirements else set()


def _add_requirements(record: Record, reading: Reading) -> None:
    try:
        wanted = texts_of(record, "requirements")
        if not reading.requirements.issuperset(wanted):
            environment_for(wanted)
    except (InputError, ValueError) as error:
        # Release 0.1 ignored the field, and its files may use it for words.
        if not record.has("base_input"):
            raise record.error(f"{error}") if type(error) is ValueError else error from None
        reading.note(record, '"requirements" is ignored, since it is not a list of packages')
    else:
        reading.requirements.update(wanted)
