"""The problems in doubt, and the score with and without them."""

from collections import defaultdict
from collections.abc import Iterator

from evalmill.analysis import formatting, tiers
from evalmill.analysis.results import Side
from evalmill.analysis.summary import CellSummary
from evalmill.report.document import Block, Paragraph, Row, Table
from evalmill.report.tables import ONE
from evalmill.wording import clip, counted

_MOST_IN_BRIEF = 5
_LONGEST_CAUSE = 240


def doubt_blocks(summary: CellSummary, *, brief: bool = False) -> Iterator[Block]:
    if (doubts := summary.doubts) is None:
        return
    titles = tiers.titles(summary.cell.tiers)
    sides: dict[Side, str] = {"baseline": ""}
    if not (conduct := summary.conduct).is_plain:
        one, harness = conduct.baseline.marked(ONE), conduct.title(short=True, marked=True)
        sides = {"baseline": f"{one}, ", "harness": f"{harness}, "}
    rows = [
        Row([title + which, *(formatting.with_interval(scores[side][t], se=False) for t in titles)])
        for side, title in sides.items()
        for which, scores in (("with them", doubts.counted), ("without them", doubts.without))
        if scores
    ]
    yield Table([f"pass@1, {len(doubts.causes):,} in doubt", *titles.values()], rows)

    by_cause = defaultdict(list)
    for problem, cause in doubts.causes.items():
        by_cause[cause].append(problem)
    groups = list(by_cause.items())
    shown = groups[: _MOST_IN_BRIEF if brief else None]
    yield Table(["in doubt", "cause"], [Row([", ".join(ids), _short(why)]) for why, ids in shown])
    if rest := [problem for _, problems in groups[len(shown) :] for problem in problems]:
        more = counted(len(rest), "more problem")
        yield Paragraph(f"And {more}, with causes in the full report: {', '.join(rest)}.", "quiet")


def _short(cause: str) -> str:
    return clip(" ".join(cause.split()), _LONGEST_CAUSE)
