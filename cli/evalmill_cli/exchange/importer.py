"""EvalPlus results files as one sweep file, with a cell for each."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import Cell, SweepInfo
from evalmill_cli.exchange.from_evalplus import Published, read_results

# A results file names no benchmark, but its ids do. The sizes are those of the current releases.
_BENCHMARKS = {"HumanEval": ("humaneval+", 164), "Mbpp": ("mbpp+", 378)}
_ENDING = re.compile(r"([._-]?(eval_)?results)?(\.json)?(\.gz)?$")


def import_results(paths: Sequence[Path], out: Path) -> None:
    labels = [_label(path) for path in paths]
    if len(set(labels)) < len(labels):
        labels = [storable(str(path)) for path in paths]
    if len(set(labels)) < len(labels):
        raise InputError("A results file is named twice. Give each once.")
    files = [read_results(path) for path in paths]
    cells = [_cell(number, *each) for number, each in enumerate(zip(labels, files, strict=True), 1)]
    name = labels[0] if len(labels) == 1 else storable(out.stem)
    info = SweepInfo(name, "imported", _created(files[0].date), GradingSettings())
    runs = (
        (cell.id, run)
        for cell, file in zip(cells, files, strict=True)
        for its_runs in file.runs.values()
        for run in its_runs
    )
    write_sweep(out, info, cells, runs)


def _cell(number: int, label: str, file: Published) -> Cell:
    prefixes = {task_id.partition("/")[0] for task_id in file.runs}
    prefix = prefixes.pop() if len(prefixes) == 1 else "unknown"
    benchmark, size = _BENCHMARKS.get(prefix, (prefix, 0))
    return Cell(number, label, benchmark, file.digest, max(size, len(file.runs)), tuple(file.runs))


def _label(path: Path) -> str:
    """EvalPlus calls the results of a folder of samples just eval_results.json."""
    return storable(_ENDING.sub("", path.name, count=1) or path.absolute().parent.name or path.name)


def _created(date: str) -> str:
    try:
        return datetime.fromisoformat(date).isoformat(timespec="seconds")
    except ValueError:
        return datetime.now(UTC).isoformat(timespec="seconds")
