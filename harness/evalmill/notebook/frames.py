"""A leaderboard, and the attempts behind it, as tidy DataFrames."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from evalmill.analysis.attempt_rows import LONG_COLUMNS, AttemptRow, CallRow, rows_of
from evalmill.analysis.leaderboard import CellScores, Entry, Leaderboard
from evalmill.analysis.leaderboard.notes import notes_on
from evalmill.errors import EvalmillError
from evalmill.notebook.columns import Columns, frame
from evalmill.statistics import Estimate
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, cell_key

if TYPE_CHECKING:
    from pandas import DataFrame

Row = dict[str, object]

_WHERE: Columns = {"label": str, "step": int | None, "benchmark": str}
_ESTIMATE: Columns = dict.fromkeys(("score", "low", "high", "se"), float)
_LEADERBOARD: Columns = {
    "label": str,
    "step": int | None,
    **dict.fromkeys(("average", "low", "high"), float),
    **dict.fromkeys(("best", "tied_with_best"), bool),
    **dict.fromkeys(("behind", "behind_low", "behind_high"), float),
    "unranked": str,
    "tokens": float,
}
_SCORES: Columns = {
    **_WHERE,
    **_ESTIMATE,
    **dict.fromkeys(("problems", "benchmark_size", "runs", "planned_runs", "failed_runs"), int),
    "stopped": bool,
    **dict.fromkeys(("rules", "warnings", "note", "file"), str),
    "tokens": float,
}
_SLICES: Columns = {**_WHERE, "value": str, **_ESTIMATE, "problems": int}
_PROBLEMS: Columns = {
    **_WHERE,
    "task_id": str,
    **dict.fromkeys(("runs", "passed"), int),
    "score": float,
    **dict.fromkeys(("in_doubt", "stopped"), bool),
}


def leaderboard(board: Leaderboard) -> "DataFrame":
    def row(entry: Entry) -> Row:
        average, behind = _estimate(entry.average), _estimate(entry.behind)
        return {
            **vars(entry),
            **average,
            "average": average.get("score"),
            "behind": behind.get("score"),
            "behind_low": behind.get("low"),
            "behind_high": behind.get("high"),
        }

    return frame(_LEADERBOARD, map(row, board.entries))


def scores(board: Leaderboard) -> "DataFrame":
    rows = (
        {
            **where,
            **_estimate(each.score),
            "problems": len(each.rates),
            "benchmark_size": each.cell.benchmark_size,
            "runs": each.runs,
            "planned_runs": each.planned_runs,
            "failed_runs": len(each.failed),
            "stopped": bool(each.cell.stops),
            "rules": each.rules,
            "warnings": " ".join(warning.code for warning in each.warnings),
            "note": " ".join(notes_on(each)),
            "file": each.source,
            "tokens": each.tokens,
        }
        for where, _, each in _cells(board)
    )
    return frame(_SCORES, rows)


def slices(board: Leaderboard) -> "DataFrame":
    rows = (
        {**_where(entry, each.column), "value": each.value, **_estimate(score)}
        for entry in in_order(board)
        for each in board.slices
        if (score := each.scores.get(entry.label))
    )
    return frame(_SLICES, rows)


def problems(board: Leaderboard) -> "DataFrame":
    names = sorted({name for column in board.columns for e in column.cells for name in e.cell.tags})
    titles = {name: _free_title(name, names) for name in names}
    tags = {c.name: {titles[name]: c.tag(name) for name in names} for c in board.columns}

    def rows() -> Iterator[Row]:
        for where, column, each in _cells(board):
            for problem in each.planned:
                passed, runs = each.solved.get(problem, (0, 0))
                yield {
                    **{title: values.get(problem) for title, values in tags[column].items()},
                    **where,
                    "task_id": problem,
                    "runs": runs,
                    "passed": passed,
                    "score": each.rates.get(problem),
                    "in_doubt": problem in each.in_doubt,
                    "stopped": bool(each.cell.stops),
                }

    return frame({**_PROBLEMS, **dict.fromkeys(titles.values(), str)}, rows())


def exported(
    board: Leaderboard, files: Mapping[str, Path], kind: type[AttemptRow | CallRow], texts: bool
) -> "DataFrame":
    def rows() -> Iterator[Row]:
        for where, _, each in _cells(board):
            with SweepReader(files[each.source]) as reader:
                found = rows_of(reader, [cell_in(reader, each)], kind)
                yield from (vars(row) | where for row in found)

    columns = {f.name: f.type for f in fields(kind) if texts or f.name not in LONG_COLUMNS}
    return frame(columns, rows())


def cell_in(reader: SweepReader, loaded: CellScores) -> Cell:
    """`run --new` may have put another sweep at the path, whose cell has the same number."""
    for cell in reader.cells():
        if cell_key(reader.info, cell) == cell_key(loaded.info, loaded.cell):
            return cell
    raise EvalmillError(f"{loaded.source} holds another sweep by now. Load it again.")


def in_order(board: Leaderboard) -> list[Entry]:
    """By step, so that a plot of the rows is a curve. Those without one follow, best first."""
    return sorted(board.entries, key=lambda each: (each.step is None, each.step or 0))


def _cells(board: Leaderboard) -> Iterator[tuple[Row, str, CellScores]]:
    for entry in in_order(board):
        for name in (column.name for column in board.columns if column.name in entry.cells):
            yield _where(entry, name), name, entry.cells[name]


def _where(entry: Entry, column: str) -> Row:
    return {"label": entry.label, "step": entry.step, "benchmark": column}


def _estimate(estimate: Estimate | None) -> Row:
    return {"score": estimate.mean, **vars(estimate)} if estimate else {}


def _free_title(tag: str, tags: list[str]) -> str:
    title = tag
    while title in _PROBLEMS or (title != tag and title in tags):
        title = f"tag_{title}"
    return title
