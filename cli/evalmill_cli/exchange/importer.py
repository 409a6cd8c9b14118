"""Other graders' results files as one sweep file, with a cell for each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from evalmill.analysis.labels import option_words
from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import Cell, SweepInfo, tags_of
from evalmill.wording import counted, natural_order
from evalmill_cli.exchange import bigcodebench, from_evalplus, harnesses, livecodebench
from evalmill_cli.exchange.published import Published
from evalmill_cli.formats.documents import MAX_BYTES, not_results, read_document
from evalmill_cli.formats.kinds import Kind
from evalmill_cli.formats.naming import checked_label, row_from_name
from evalmill_cli.formats.opening import open_file
from evalmill_cli.formats.right_command import wrong_kind

T = TypeVar("T")

_ENDING = re.compile(r"([._-]?((eval_)?results|eval_all))?(\.jsonl?|\.eval)?(\.gz)?$")
# A row of LiveCodeBench may have its verdicts past the start that tells a file's kind.
_READ_TO_KNOW = (Kind.samples, Kind.solved, Kind.benchmark)


def import_results(
    paths: Sequence[Path], out: Path, labels: Sequence[str] = (), steps: Sequence[int] = ()
) -> None:
    names = [_name(path) for path in paths]
    if len(set(names)) < len(names):
        names = [storable(str(path)) for path in paths]
    if len(set(names)) < len(names):
        raise InputError("A results file is named twice. Give each once.")
    rows = _for_each(paths, "--label", [checked_label(label) for label in labels])
    at = _for_each(paths, "--step", steps)
    files = [_read(path) for path in paths]
    cells = [
        _cell(number, name, file, row or file.model or row_from_name(_name(path), path), step)
        for number, (path, name, file, row, step) in enumerate(
            zip(paths, names, files, rows, at, strict=True), 1
        )
    ]
    cells = _told_apart(_with_splits_apart(cells), given=bool(labels))
    if labels or all(file.model for file in files):
        cells = _labelled_by_row(cells)
    name = cells[0].label if len(cells) == 1 else storable(out.stem)
    info = SweepInfo(name, "imported", _created(files[0].date), GradingSettings())
    runs = ((c.id, run) for c, file in zip(cells, files, strict=True) for run in file.runs())
    failures = {c.id: file.failed_runs() for c, file in zip(cells, files, strict=True)}
    write_sweep(out, info, cells, runs, failures=failures)


def _for_each(paths: Sequence[Path], flag: str, given: Sequence[T]) -> Sequence[T | None]:
    if len(given) not in (0, 1, len(paths)):
        raise InputError(
            f"{flag} is given {len(given)} times, for {counted(len(paths), 'file')}. "
            "Give it once for all of them, or once for each."
        )
    return given if len(given) > 1 else [next(iter(given), None)] * len(paths)


def _read(path: Path) -> Published:
    file = open_file(path, "results file", MAX_BYTES, MAX_BYTES)
    if file.kind in harnesses.NO_VERDICT:
        return harnesses.read_results(file)
    if file.kind not in _READ_TO_KNOW and (error := wrong_kind("import", path, file.kind)):
        raise error
    source, document = f"The {file.source}", read_document(file)
    if livecodebench.is_results(document):
        published = livecodebench.read_results(document, source)
    elif not isinstance(document, dict) or not isinstance(document.get("eval"), dict):
        raise not_results(source, 'has no "eval" object, and no rows with a "question_id"')
    elif bigcodebench.is_results(document):
        published = bigcodebench.read_results(document, source, path.name)
    else:
        published = from_evalplus.read_results(document, source)
    if not any(published.answers.values()):
        raise InputError(f"{source} holds no results. Check that it is the right file.")
    return published


def _cell(number: int, label: str, file: Published, row: str, step: int | None) -> Cell:
    answered = {each for each, some in file.answers.items() if some}
    problems = sorted(answered | file.failures.keys(), key=natural_order)
    return Cell(
        id=number,
        label=label,
        benchmark=file.benchmark,
        benchmark_digest=file.digest,
        benchmark_size=max(file.size, len(problems)),
        problems=tuple(problems),
        benchmark_options=file.options,
        tiers=file.tiers,
        benchmark_notes=file.notes,
        row=row,
        column=file.benchmark,
        step=step,
        tags=tags_of([file.tags.get(each, {}) for each in problems]),
    )


def _with_splits_apart(cells: list[Cell]) -> list[Cell]:
    """Such as one model's results on both splits of BigCodeBench."""
    words = [" ".join(option_words(cell)) for cell in cells]
    kinds = Counter(column for column, _ in {*zip((c.column for c in cells), words, strict=True)})
    return [
        replace(cell, column=f"{cell.column} {its}".strip()) if kinds[cell.column] > 1 else cell
        for cell, its in zip(cells, words, strict=True)
    ]


def _told_apart(cells: list[Cell], *, given: bool) -> list[Cell]:
    """Two files of one model on one benchmark go by their own names."""

    def place(cell: Cell) -> tuple[object, ...]:
        return (cell.row, cell.column, cell.step)

    counts = Counter(map(place, cells))
    twice = [cell for cell in cells if counts[place(cell)] > 1]
    if twice and given:
        raise InputError(
            f"Several files are {twice[0].row} on {twice[0].column}. "
            "Give a --label or a --step for each."
        )
    return [replace(cell, row=cell.label) if counts[place(cell)] > 1 else cell for cell in cells]


def _labelled_by_row(cells: list[Cell]) -> list[Cell]:
    """With as much besides as tells them apart."""
    columns = len({cell.column for cell in cells}) > 1
    steps = len({(cell.row, cell.column) for cell in cells}) < len(cells)

    def label(cell: Cell) -> str:
        words = (columns and cell.column, cell.row, steps and f"step={cell.step}")
        return " ".join(word for word in words if word)

    return [replace(cell, label=label(cell)) for cell in cells]


def _name(path: Path) -> str:
    """EvalPlus calls the results of a folder of samples just eval_results.json."""
    return storable(_ENDING.sub("", path.name, count=1) or path.absolute().parent.name or path.name)


def _created(date: str) -> str:
    try:
        return datetime.fromisoformat(date).isoformat(timespec="seconds")
    except ValueError:
        return datetime.now(UTC).isoformat(timespec="seconds")
