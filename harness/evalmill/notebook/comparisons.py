"""`compare`, between the models of a leaderboard and as a DataFrame."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison, compare_pairs
from evalmill.analysis.leaderboard import CellScores, Entry
from evalmill.analysis.pairing import Pair, common_problems
from evalmill.analysis.results import CellResults
from evalmill.notebook.columns import Columns, frame
from evalmill.notebook.frames import Row, cell_in
from evalmill.sweepfile import SweepReader

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS: Columns = {
    **dict.fromkeys(("a", "b", "benchmark"), str),
    **dict.fromkeys(("score_a", "score_b", "difference", "low", "high", "p_value"), float),
    **dict.fromkeys(("problems", "won", "lost"), int | None),
    **dict.fromkeys(("verdict", "conclusion", "warnings"), str),
}


def compare(a: Entry, others: Sequence[Entry], files: Mapping[str, Path]) -> "DataFrame":
    """Every benchmark of either side has a row, so that one which a side lacks is not missed."""

    def read(scores: CellScores) -> ComparedCell:
        with SweepReader(files[scores.source]) as reader:
            results = CellResults.read(reader, cell_in(reader, scores))
            return ComparedCell(files[scores.source], reader.info, results)

    of_a = {name: read(scores) for name, scores in a.cells.items()}
    rows: list[Row] = []
    paired: list[tuple[Row, Pair]] = []
    for b in others:
        for ours, theirs in _partners(a, b):
            rows.append(row := {"a": a.label, "b": b.label, "benchmark": theirs or ours})
            if ours is None or theirs is None:
                row |= _not_compared(f"{(b if ours else a).label} lacks this benchmark.")
            elif common_problems(*(pair := (of_a[ours], read(b.cells[theirs])))):
                paired.append((row, pair))
            else:
                row |= _not_compared("They have no problem with a finished run in common.")
    found = compare_pairs([pair for _, pair in paired], "harness")
    for (row, _), comparison in zip(paired, found, strict=True):
        row |= _figures(comparison)
    return frame(_COLUMNS, rows)


def _partners(a: Entry, b: Entry) -> Iterator[tuple[str | None, str | None]]:
    """By column, or else by benchmark: a subset can be compared with the whole."""
    left = [name for name in b.cells if name not in a.cells]
    for name, scores in a.cells.items():
        alike = [each for each in left if b.cells[each].cell.benchmark == scores.cell.benchmark]
        if name in b.cells:
            yield name, name
        elif len(alike) == 1:
            yield name, left.pop(left.index(alike[0]))
        else:
            yield name, None
    yield from ((None, name) for name in left)


def _not_compared(why: str) -> Row:
    return {"verdict": "not compared", "conclusion": why, "warnings": ""}


def _figures(comparison: Comparison) -> Row:
    contrast, gain = comparison.contrasts["plus"], comparison.gain
    return {
        "score_a": None if comparison.a.results.cell.stops else contrast.a.mean,
        "score_b": None if comparison.b.results.cell.stops else contrast.b.mean,
        "difference": gain.mean,
        **vars(gain),
        **vars(gain.corrected),
        "verdict": comparison.verdict,
        "conclusion": comparison.conclusion,
        "warnings": " ".join(comparison.warnings),
    }
