"""A leaderboard's keys in a report's JSON."""

from dataclasses import asdict
from typing import Any

from evalmill.analysis.leaderboard.board import Column, Entry, Leaderboard
from evalmill.analysis.leaderboard.cells import CellScores


def leaderboard_json(board: Leaderboard) -> dict[str, Any]:
    slices = [
        {"benchmark": s.column, "value": s.value, "problems": s.problems, "scores": scores}
        for s in board.slices
        for scores in [{label: asdict(each) for label, each in s.scores.items()}]
    ]
    return {
        "leaderboard": [_entry(each) for each in board.entries],
        "benchmarks": [_column(each) for each in board.columns],
        "choice": board.choice or None,
        "cautions": list(board.cautions),
        "by": board.by and {"tag": board.by, "slices": slices},
    }


def _column(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "problems": len(column.problems),
        "size": column.size,
        "rules": column.cells[0].rules,
        "in_average": column.in_average,
    }


def _entry(entry: Entry) -> dict[str, Any]:
    average = entry.average
    return {
        "label": entry.label,
        "step": entry.step,
        "average": average and average.mean,
        "low": average and average.low,
        "high": average and average.high,
        "tokens": entry.tokens,
        "best": entry.best,
        "tied_with_best": entry.tied_with_best,
        "behind": entry.behind and asdict(entry.behind),
        "unranked": entry.unranked or None,
        "scores": {name: _cell(each) for name, each in entry.cells.items()},
    }


def _cell(scores: CellScores) -> dict[str, Any]:
    blank = {**dict.fromkeys(("mean", "se", "low", "high")), "problems": len(scores.rates)}
    return {
        **(asdict(scores.score) if scores.score else blank),
        "tokens": scores.tokens,
        "not_comparable": scores.conduct.why_not_comparable,
        "file": scores.source or None,
        "cell": scores.cell.label,
        "runs": {"planned": scores.planned_runs, "done": scores.runs, "failed": len(scores.failed)},
        "stopped": bool(scores.cell.stops),
        "warnings": [asdict(each) for each in scores.warnings],
    }
