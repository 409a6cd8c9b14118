"""One table for any number of sweep files: models down, benchmarks across, and which to choose."""

from collections.abc import Sequence
from dataclasses import replace

from evalmill.analysis.leaderboard.board import Column, Entry, Leaderboard, Slice
from evalmill.analysis.leaderboard.cautions import cautions
from evalmill.analysis.leaderboard.cells import CellScores, distinct_files, read_scores
from evalmill.analysis.leaderboard.choice import choice
from evalmill.analysis.leaderboard.columns import columns_of
from evalmill.analysis.leaderboard.entries import entries_of
from evalmill.analysis.leaderboard.ranking import averaged_columns, rank
from evalmill.analysis.leaderboard.slices import slices

__all__ = [
    "CellScores",
    "Column",
    "Entry",
    "Leaderboard",
    "Slice",
    "distinct_files",
    "leaderboard_of",
    "read_scores",
]


def leaderboard_of(cells: Sequence[CellScores], by: str | None = None) -> Leaderboard:
    columns = columns_of(cells)
    entries = entries_of(cells, columns)
    averaged = averaged_columns(entries)
    columns = [replace(each, in_average=each.name in averaged) for each in columns]
    entries = rank(entries, columns)
    sliced = () if by is None else slices(by, entries, columns)
    sentence = choice(entries, columns)
    return Leaderboard(columns, entries, sentence, cautions(entries, columns), by, sliced)
