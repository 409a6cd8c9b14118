"""What the short report explains to a reader who has seen no other."""

from collections.abc import Iterator

from evalmill.analysis.summary import CellFigures, CellSummary, Summary
from evalmill.report.document import Block, Paragraph, Row, Table
from evalmill.report.tables import (
    CEILING,
    ONE,
    extremes_text,
    shows_tokens,
)


def whole_benchmark(summary: CellSummary, findings: CellFigures) -> Iterator[Block]:
    """One sentence for what the full report has under every figure."""
    sides = {"": findings.baseline}
    if not summary.is_plain:
        sides = {f" for {ONE}": findings.baseline}
        sides[f" {summary.conduct.title()}"] = findings.harness
    cases = [
        extremes_text(extremes, sign=False) + title
        for title, scores in sides.items()
        if (extremes := scores.pass_at["plus"][1].on_whole_benchmark)
    ]
    if cases:
        size, score = summary.whole_size, "pass@1" + " (plus)" * (len(summary.cell.tiers) > 1)
        yield Paragraph(f"On all {size:,}, {score} would be: {'; '.join(cases)}.", "warning")


def glossary(summary: Summary) -> Iterator[Block]:
    scored = [cell for cell in summary.cells if cell.findings]
    if not scored:
        return
    terms = {"pass@1": "The share of answers that pass."}
    if any(cell.is_plain for cell in scored):
        terms = {"pass@k": "The chance that one of k answers passes."}
    if any(len(each.cell.tiers) > 1 for each in scored):
        terms["plus tests"] = "The base tests, and hidden ones that the model never sees."
    terms["[low, high]"] = "The 95% interval, over problems."
    if "pass@k" in terms or len(summary.cells) > 1:
        terms["±"] = "The standard error."
    if not all(cell.is_plain for cell in scored):
        terms[ONE] = "The baseline: first answers, before the harness retries any."
        terms["asking again"] = "As many attempts with no feedback, estimated from first answers."
        terms["vs"] = "The harness's gain. An interval that holds 0 leaves it open."
    if any(cell.conduct.selects for cell in scored):
        terms[CEILING] = "The score if a right candidate were chosen wherever there is one."
    if any(shows_tokens(cell) for cell in scored):
        terms["tokens"] = "What one run uses, prompts included."
    yield Table(["Key", ""], [Row(each, "quiet") for each in terms.items()])
