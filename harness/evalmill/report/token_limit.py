"""The score at each lower token limit."""

from collections.abc import Iterator

from evalmill.analysis import formatting, tiers
from evalmill.analysis.summary import CellSummary
from evalmill.report.document import Block, Paragraph, Row, Table

ENDED, CODE_COMPLETE = "ended within it", "or its code did, estimated"


def token_limit_blocks(summary: CellSummary) -> Iterator[Block]:
    if not (limits := summary.findings and summary.findings.by_token_limit):
        return
    rows = [
        Row(
            [
                f"{each.max_tokens:,}",
                f"{each.longer:,}",
                formatting.with_interval(each.ended["plus"], se=False),
                formatting.with_interval(each.code_complete["plus"], se=False),
            ]
        )
        for each in limits
    ]
    yield Table(["max_tokens", "replies longer", ENDED, CODE_COMPLETE], rows)
    score = "pass@1" if summary.is_plain else "pass@1 of one attempt"
    yield Paragraph(
        f"{score}{tiers.on_tests(summary.cell.tiers)} at each limit. The first "
        "figure counts only replies that ended within it, so the score would be no lower. The "
        "second adds those whose code seems to end before the cut.",
        "quiet",
    )
