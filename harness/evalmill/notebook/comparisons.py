"""`compare`, between the models of a leaderboard and as a DataFrame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison, compare_pairs
from evalmill.analysis.leaderboard import Entry
from evalmill.analysis.pairing import Pair, pair_cells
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
    **dict.fromkeys(("tokens_a", "tokens_b"), float),
}


def compare(a: Entry, others: Sequence[Entry], files: Mapping[str, Path]) -> "DataFrame":
    """A cell that found no partner has a row too, so that a lacking benchmark is not missed."""
    left = _cells(a, files)
    rows: list[Row] = []
    paired: list[tuple[Row, Pair]] = []
    for b in others:
        right = _cells(b, files)
        pairing = pair_cells(list(left), list(right))
        for pair in pairing.pairs:
            rows.append({"a": a.label, "b": b.label, "benchmark": right[pair[1]]})
            paired.append((rows[-1], pair))
        for name in dict.fromkeys((left | right)[each] for each in pairing.unpaired):
            rows.append({"a": a.label, "b": b.label, "benchmark": name, **_why_not(name, a, b)})
    found = compare_pairs([pair for _, pair in paired], "harness")
    for (row, _), comparison in zip(paired, found, strict=True):
        row.update(_figures(comparison))
    return frame(_COLUMNS, rows)


def _cells(entry: Entry, files: Mapping[str, Path]) -> dict[ComparedCell, str]:
    """Each with its column's name."""
    cells = {}
    for name, scores in entry.cells.items():
        with SweepReader(files[scores.source]) as reader:
            cells[ComparedCell.read(reader, cell_in(reader, scores))] = name
    return cells


def _why_not(column: str, a: Entry, b: Entry) -> Row:
    lacking = [f"{each.label} lacks {column}." for each in (a, b) if column not in each.cells]
    why = lacking[0] if lacking else "They have no problem with a finished run in common."
    return {"verdict": "not compared", "conclusion": why, "warnings": ""}


def _figures(comparison: Comparison) -> Row:
    contrast, gain = comparison.contrasts["plus"], comparison.gain
    return {
        "score_a": None if comparison.a.stopped else contrast.a.mean,
        "score_b": None if comparison.b.stopped else contrast.b.mean,
        "tokens_a": comparison.tokens(comparison.a),
        "tokens_b": comparison.tokens(comparison.b),
        "difference": gain.mean,
        **vars(gain),
        **vars(gain.corrected),
        "verdict": comparison.verdict,
        "conclusion": comparison.conclusion,
        "warnings": " ".join([*comparison.warnings, *comparison.notes_on_marks]),
    }
