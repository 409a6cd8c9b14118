"""From `FILE` and `FILE:CELL` to the pairs of cells that are compared."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalmill.analysis.doubts import causes_of, rules_of, sets_aside
from evalmill.analysis.lookup import choose_cell, listed
from evalmill.analysis.results import CellResults
from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import SweepInfo


@dataclass(frozen=True)
class ComparedCell:
    path: Path
    info: SweepInfo
    results: CellResults

    @property
    def label(self) -> str:
        return self.results.cell.label

    @property
    def name(self) -> str:
        return f"{self.path}:{self.label}"

    @property
    def rules(self) -> str:
        return rules_of(self.results.cell, self.info)

    @cached_property
    def in_doubt(self) -> Collection[str]:
        return causes_of(self.results).keys()

    @property
    def set_aside(self) -> Collection[str]:
        return self.in_doubt if sets_aside(self.rules) else ()


Pair = tuple[ComparedCell, ComparedCell]


def pair_up(a: str, b: str | None) -> tuple[list[Pair], list[ComparedCell]]:
    """The pairs, and the cells left without a partner.

    Several cells on both sides pair by label. A single cell meets each on the other side, and with
    no B, a file's first cell of each benchmark meets the rest.
    """
    left = _compared_cells(a)
    right = left if b is None else _compared_cells(b)
    if b is None:
        firsts = {each.results.cell.benchmark: each for each in reversed(left)}
        pairs = [(firsts[each.results.cell.benchmark], each) for each in left]
    elif 1 in (len(left), len(right)):
        pairs = [(one, other) for one in left for other in right]
    else:
        pairs = [(one, other) for one in left for other in right if one.label == other.label]
    if len(pairs) > 1 or b is None:
        pairs = [pair for pair in pairs if not _same_cell(*pair)]
    if not pairs:
        cells = [each.results.cell for each in left]
        raise InputError(
            f"No two cells pair up: {left[0].path} has {listed(cells)}. "
            "Name a cell on each side, as in `evalmill compare a.db:1 b.db:2`."
        )
    usable = [pair for pair in pairs if common_problems(*pair)]
    if not usable:
        one, other = pairs[0]
        raise InputError(
            f"{one.name} and {other.name} have no problem with a finished run in common. "
            "Compare sweeps of the same benchmark."
        )
    paired = {each.name for pair in usable for each in pair}
    return usable, list({e.name: e for e in left + right if e.name not in paired}.values())


def common_problems(a: ComparedCell, b: ComparedCell) -> list[str]:
    """Those with a finished run on both sides, which neither side sets aside."""
    aside = {*a.set_aside, *b.set_aside}
    return [each for each in a.results.runs if each in b.results.runs and each not in aside]


def _same_cell(a: ComparedCell, b: ComparedCell) -> bool:
    return a.label == b.label and a.path.samefile(b.path)


def _compared_cells(argument: str) -> list[ComparedCell]:
    path, wanted = _split(argument)
    with SweepReader(path) as reader:
        cells = reader.cells()
        if wanted is not None:
            cells = [choose_cell(cells, wanted, path)]
        if not cells:
            raise InputError(f"{path} has no cells. Run the sweep first.")
        return [ComparedCell(path, reader.info, CellResults.read(reader, cell)) for cell in cells]


def _split(argument: str) -> tuple[Path, str | None]:
    """Both a path and a label may hold colons, so the longest part that is a file wins."""
    name = argument
    # Unlike pathlib's, this does not raise on an overlong name.
    while not os.path.exists(name) and ":" in name:  # noqa: PTH110
        name = name.rpartition(":")[0]
    return Path(name), argument[len(name) + 1 :] or None
