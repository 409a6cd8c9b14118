"""The warnings that a report opens with."""

from collections.abc import Iterator

from evalmill.analysis.summary import CellSummary
from evalmill.report.document import Block, Paragraph


def cell_warnings(summary: CellSummary) -> Iterator[Block]:
    for each in summary.warnings:
        yield Paragraph(f"Warning, {each.code}: {each.message} {each.fix}", "warning")
