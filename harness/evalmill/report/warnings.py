"""The warnings that a report opens with."""

from collections.abc import Iterator

from evalmill.analysis.summary import CellSummary, Summary
from evalmill.analysis.warnings.rules import CODES
from evalmill.report.document import Block, Paragraph
from evalmill.wording import counted

_MOST_CELLS = 3


def cell_warnings(summary: CellSummary) -> Iterator[Block]:
    for each in summary.warnings:
        yield Paragraph(f"Warning, {each.code}: {each.message} {each.fix}", "warning")


def grid_warnings(summary: Summary) -> Iterator[Block]:
    """Which cells have each warning. Their own parts of the report say the rest."""
    for code in CODES:
        labels = [c.cell.label for c in summary.cells if any(w.code == code for w in c.warnings)]
        if not labels:
            continue
        where = f"{len(labels):,} of {counted(len(summary.cells), 'cell')}"
        named = f": {'; '.join(labels)}" if len(labels) <= _MOST_CELLS else ""
        yield Paragraph(f"Warning, {code}, in {where}{named}.", "warning")
