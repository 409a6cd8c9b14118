"""What a cell's model and benchmark are called, each without the other."""

import re

from evalmill.sweepfile.records import Cell

_STEP_WORD = r"(?<![a-z])(?:(?:global[-_]?)?steps?|checkpoint|ckpt|iter(?:ation)?|epoch)[-_= ]?"


def column_of(cell: Cell) -> str:
    return cell.column or cell.benchmark


def row_of(cell: Cell) -> str:
    """The same for a model's cells on every benchmark. A file of 0.1 has only the whole label."""
    if cell.row:
        return cell.row
    words = f"{cell.label} ".removeprefix(f"{cell.benchmark} ").strip()
    if cell.model is None:
        return words.removesuffix(f" {cell.benchmark}") or cell.label
    only_axes = all("=" in word for word in words.split())
    return f"{cell.model.name} {words}".strip() if only_axes else words


def without_step(name: str, step: int) -> str:
    """What the names of one training run's checkpoints have in common."""
    number = rf"0*{step}(?![0-9])"
    # The 3 of phi-3 is no step.
    bare = "" if 0 < step < 10 else rf"|(?:^|[-_/@: ]){number}/?$"
    return re.sub(rf"(?i)[-_/@: ]?{_STEP_WORD}{number}{bare}", "", name).strip("-_/ ")


def option_words(cell: Cell) -> list[str]:
    """Without a language that the benchmark's name already ends in."""
    return [
        f"{name}={value}"
        for name, value in cell.benchmark_options.items()
        if name != "language" or not cell.benchmark.endswith(f" {value}")
    ]
