"""pass@1 against tokens, as a DataFrame."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from evalmill.analysis.methods import Curve, curves_of
from evalmill.analysis.summary import read_cells
from evalmill.notebook.columns import Columns, frame
from evalmill.sweepfile import SweepReader

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS: Columns = {
    **dict.fromkeys(("model", "benchmark", "method"), str),
    **dict.fromkeys(("candidates", "attempts"), int),
    **dict.fromkeys(("tokens", "score", "low", "high"), float),
    **dict.fromkeys(("control", "control_tokens", "gain", "gain_low", "gain_high"), float),
    "verdict": str,
    "hidden_tests": bool,
    "file": str,
}


def methods_frame(files: Mapping[str, Path]) -> "DataFrame":
    rows: list[dict[str, object]] = []
    for name, path in files.items():
        with SweepReader(path) as reader:
            curves = curves_of(reader.info, read_cells(reader))
        rows += (row | {"file": name} for curve in curves for row in _rows(curve))
    return frame(_COLUMNS, rows)


def _rows(curve: Curve) -> Iterator[dict[str, object]]:
    for line in curve.lines:
        for point in line.points:
            contest = point.contest
            yield {
                "model": curve.model,
                "benchmark": curve.benchmark,
                "method": line.method,
                "candidates": point.candidates,
                "attempts": point.attempts,
                "tokens": point.tokens,
                "score": point.score.mean,
                "low": point.score.low,
                "high": point.score.high,
                "control": contest.score,
                "control_tokens": contest.tokens,
                "gain": contest.gain.mean,
                "gain_low": contest.gain.corrected.low,
                "gain_high": contest.gain.corrected.high,
                "verdict": contest.verdict,
                "hidden_tests": line.checks.hidden,
            }
