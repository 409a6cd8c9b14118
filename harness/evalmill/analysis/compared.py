"""From `FILE` or `FILE:CELL` to the cells on one side of a comparison."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalmill.analysis.doubts import causes_of, rules_of, sets_aside
from evalmill.analysis.labels import column_of, row_of
from evalmill.analysis.lookup import choose_cells
from evalmill.analysis.results import CellResults
from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, SweepInfo


@dataclass(frozen=True, eq=False)
class ComparedCell:
    """`path` is what the output calls its file. Pairing knows the same `file` by its inode."""

    path: Path
    info: SweepInfo
    results: CellResults
    file: tuple[int, int] | None = None

    @classmethod
    def read(cls, reader: SweepReader, cell: Cell) -> "ComparedCell":
        results, stat = CellResults.read(reader, cell), reader.path.stat()
        return cls(reader.path, reader.info, results, (stat.st_dev, stat.st_ino))

    @property
    def label(self) -> str:
        return self.results.cell.label

    @property
    def name(self) -> str:
        return f"{self.path}:{self.label}"

    @cached_property
    def row(self) -> str:
        return row_of(self.results.cell)

    @property
    def column(self) -> str:
        return column_of(self.results.cell)

    @property
    def rules(self) -> str:
        return rules_of(self.results.cell, self.info)

    @property
    def stopped(self) -> bool:
        return bool(self.results.cell.stops)

    @cached_property
    def planned(self) -> dict[str, int]:
        return self.results.planned()

    @cached_property
    def in_doubt(self) -> Collection[str]:
        return causes_of(self.results).keys()

    @property
    def set_aside(self) -> Collection[str]:
        return self.in_doubt if sets_aside(self.rules) else ()

    def is_same(self, other: "ComparedCell") -> bool:
        return (self.file, self.label) == (other.file, other.label)


def compared_cells(argument: str) -> list[ComparedCell]:
    path, wanted = _split(argument)
    with SweepReader(path) as reader:
        cells = reader.cells()
        if wanted is not None:
            cells = choose_cells(cells, wanted, path)
        if not cells:
            raise InputError(f"{path} has no cells. Run the sweep first.")
        return [ComparedCell.read(reader, cell) for cell in cells]


def _split(argument: str) -> tuple[Path, str | None]:
    """Both a path and a label may hold colons, so the longest part that is a file wins."""
    name = argument
    # Unlike pathlib's, this does not raise on an overlong name.
    while not os.path.exists(name) and ":" in name:  # noqa: PTH110
        name = name.rpartition(":")[0]
    return Path(name), argument[len(name) + 1 :] or None
