"""Other graders' results files as one sweep file, with a cell for each."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import Cell, SweepInfo
from evalmill.wording import natural_order
from evalmill_cli.exchange import bigcodebench, from_evalplus, livecodebench
from evalmill_cli.exchange.published import Published, not_results, read_document

_ENDING = re.compile(r"([._-]?((eval_)?results|eval_all))?(\.json)?(\.gz)?$")


def import_results(paths: Sequence[Path], out: Path) -> None:
    labels = [_label(path) for path in paths]
    if len(set(labels)) < len(labels):
        labels = [storable(str(path)) for path in paths]
    if len(set(labels)) < len(labels):
        raise InputError("A results file is named twice. Give each once.")
    files = [_read(path) for path in paths]
    cells = [_cell(number, *each) for number, each in enumerate(zip(labels, files, strict=True), 1)]
    name = labels[0] if len(labels) == 1 else storable(out.stem)
    info = SweepInfo(name, "imported", _created(files[0].date), GradingSettings())
    runs = ((c.id, run) for c, file in zip(cells, files, strict=True) for run in file.runs())
    write_sweep(out, info, cells, runs)


def _read(path: Path) -> Published:
    source = f"The results file {path}"
    document = read_document(path, source)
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


def _cell(number: int, label: str, file: Published) -> Cell:
    problems = sorted((each for each, some in file.answers.items() if some), key=natural_order)
    return Cell(
        id=number,
        label=label,
        benchmark=file.benchmark,
        benchmark_digest=file.digest,
        benchmark_size=max(file.size, len(problems)),
        problems=tuple(problems),
        benchmark_options=file.options,
        tiers=file.tiers,
    )


def _label(path: Path) -> str:
    """EvalPlus calls the results of a folder of samples just eval_results.json."""
    return storable(_ENDING.sub("", path.name, count=1) or path.absolute().parent.name or path.name)


def _created(date: str) -> str:
    try:
        return datetime.fromisoformat(date).isoformat(timespec="seconds")
    except ValueError:
        return datetime.now(UTC).isoformat(timespec="seconds")
