"""The leaderboard, as the page's table, curves and matrix need it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from evalmill.analysis import formatting
from evalmill.analysis.as_json import Json
from evalmill.analysis.labels import column_of
from evalmill.analysis.leaderboard import CellScores, Column, Entry, Leaderboard
from evalmill.analysis.strategy import STEERED_MARK
from evalmill.report.document import Paragraph
from evalmill.report.overview import key, score_text, standing, warning_blocks
from evalmill.report.page.figures import blocks_data
from evalmill.statistics import Estimate

_BEHIND = (
    "The difference from the best is paired by problem, so it can be clear where two intervals "
    "overlap. Its own interval is corrected for having picked the best."
)
_MIXED = (
    "These cells were graded on different problems or under different rules, which alone can "
    "change a verdict."
)


def overview_data(board: Leaderboard, place: Mapping[CellScores, int]) -> Json:
    """`place` is where each cell is among the page's."""
    # Where a sequence decided, its interval is in the cautions, and no second one is shown.
    behind = any(e.behind for e in board.entries) and not any(e.cell.stops for e in place)
    lines = _lines(board.entries)
    names = sorted(set(lines.values()))
    return {
        "choice": board.choice,
        "warnings": blocks_data(warning_blocks(board)),
        "cautions": list(board.cautions),
        "key": blocks_data([*key(board), *[Paragraph(_BEHIND, "quiet")] * behind]),
        "columns": [column.title for column in board.columns],
        "matrices": _matrices(board),
        "averaged": sum(column.in_average for column in board.columns) > 1,
        "lines": names,
        "entries": [
            {
                "label": entry.label,
                "step": entry.step,
                "line": names.index(lines[entry.label]) if entry.label in lines else None,
                "standing": standing(entry),
                "unranked": entry.unranked,
                "average": _figure(entry.average),
                "tokens": _tokens(entry.tokens),
                "behind": _figure(entry.behind, sign=True) if behind else None,
                "scores": [
                    _score(column, scores) | {"cell": place[scores]} if scores else None
                    for column in board.columns
                    for scores in [entry.cells.get(column.name)]
                ],
            }
            for entry in board.entries
        ],
    }


def _matrices(board: Leaderboard) -> list[Json]:
    """A column's models, and then a benchmark's, where they are in several columns."""
    found: list[Json] = []
    alike: defaultdict[str, list[int]] = defaultdict(list)
    for place, column in enumerate(board.columns):
        found.append({"title": column.title, "columns": [place], "caution": ""})
        alike[column_of(column.cells[0].cell)].append(place)
    found += (
        {"title": f"{name}, all its cells", "columns": places, "caution": _MIXED}
        for name, places in alike.items()
        if len(places) > 1
    )

    def models(matrix: Json) -> int:
        names = {board.columns[place].name for place in matrix["columns"]}
        return sum(not names.isdisjoint(entry.cells) for entry in board.entries)

    return [matrix for matrix in found if models(matrix) > 1]


def _lines(entries: Sequence[Entry]) -> dict[str, str]:
    """The curve of each entry that has a step. One curve never has two points at a step."""
    seen: Counter[tuple[str, int]] = Counter()
    lines = {}
    for entry in sorted(entries, key=lambda each: each.label):
        if entry.step is not None:
            seen[entry.series, entry.step] += 1
            lines[entry.label] = (
                entry.series if seen[entry.series, entry.step] == 1 else entry.label
            )
    return lines


def _score(column: Column, scores: CellScores) -> Json:
    """`words` are all that the terminal's table says besides the figure."""
    words = score_text(column, scores)
    if scores.score:
        words = words.removeprefix(formatting.with_interval(scores.score, se=False)).strip()
    apart = ""
    if scores.cell.stops:
        apart = "It was stopped early, so only the problems before its stop are counted."
    elif scores.mark == STEERED_MARK:
        apart = "The hidden tests steered its answers, so it compares with no other."
    figure, tokens = _figure(scores.score), _tokens(scores.tokens)
    return {"figure": figure, "tokens": tokens, "words": words, "apart": apart}


def _tokens(amount: float | None) -> str | None:
    return None if amount is None else f"{formatting.tokens(amount)} tokens"


def _figure(estimate: Estimate | None, *, sign: bool = False) -> Json | None:
    if estimate is None:
        return None
    return {
        "mean": estimate.mean,
        "low": estimate.low,
        "high": estimate.high,
        "text": formatting.signed(estimate.mean) if sign else formatting.rate(estimate.mean),
        "interval": " to ".join(formatting.interval(estimate.low, estimate.high, sign=sign)),
    }
