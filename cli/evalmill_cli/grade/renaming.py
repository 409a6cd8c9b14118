"""`--label` and `--step` on a sweep file."""

from dataclasses import replace

from evalmill.analysis.labels import column_of, row_of
from evalmill.errors import InputError
from evalmill.sweepfile.records import Cell
from evalmill_cli.grade.request import GradeRequest


def renamed(cells: list[Cell], request: GradeRequest) -> list[Cell]:
    label, step = request.label, request.step
    if label is None and step is None:
        return cells
    if len(rows := {(row_of(cell), cell.step) for cell in cells}) > 1:
        raise InputError(
            f"{request.samples} has {len(rows):,} models or settings, and --label and --step name "
            "one. Leave them out: each cell keeps its own."
        )
    if label is not None:
        several = len(cells) > 1
        cells = [
            replace(cell, row=label, label=f"{column_of(cell)} {label}" if several else label)
            for cell in cells
        ]
    return cells if step is None else [replace(cell, step=step) for cell in cells]
