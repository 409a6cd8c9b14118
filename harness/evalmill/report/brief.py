"""The short report that a command ends with, for a reader who has seen no other."""

from collections.abc import Iterator, Mapping, Sequence

from evalmill.analysis import formatting
from evalmill.analysis.control import Control
from evalmill.analysis.results import TIERS, Tier
from evalmill.analysis.scores import Figure
from evalmill.analysis.strategy import harness_title
from evalmill.analysis.summary import CellFigures, CellSummary, Summary
from evalmill.report.document import Block, Paragraph, Row, Table, Tone
from evalmill.report.tables import (
    AGAIN,
    ONE,
    TIER_TITLES,
    extremes_text,
    marked_title,
    missing_rows,
    scores_at,
)
from evalmill.statistics import Estimate


def brief_table(summary: CellSummary, findings: CellFigures) -> Table:
    baseline, harness, control = findings.baseline, findings.harness, findings.control
    if not summary.repairs:
        ks = baseline.pass_at["plus"]
        rows = [row for k in ks for row in _rows(summary, f"pass@{k}", scores_at(baseline, k))]
        return Table(["", *TIER_TITLES], rows)
    rows = _rows(summary, ONE, scores_at(baseline, 1), formatting.tokens(baseline.spend.tokens))
    if isinstance(control, Control):
        rows += _rows(summary, AGAIN, _both(control.score), formatting.tokens(control.tokens))
    else:
        rows.append(Row(["asking again", "unavailable", "unavailable"]))
    tokens = formatting.tokens(harness.spend.tokens)
    rows += _rows(summary, marked_title(summary), scores_at(harness, 1), tokens)
    rows += _rows(summary, "vs one attempt", _both(findings.gain))
    if isinstance(control, Control):
        rows += _rows(summary, "vs asking again", _both(control.gain), tone="strong")
    return Table(["pass@1", *TIER_TITLES, "tokens"], rows)


def whole_benchmark(summary: CellSummary, findings: CellFigures) -> Iterator[Block]:
    """One sentence for what the full report has under every figure."""
    sides = {"": findings.baseline}
    if summary.repairs:
        sides = {f" for {ONE}": findings.baseline}
        sides[f" {harness_title(summary.cell)}"] = findings.harness
    cases = [
        extremes_text(extremes, sign=False) + title
        for title, scores in sides.items()
        if (extremes := scores.pass_at["plus"][1].on_whole_benchmark)
    ]
    if cases:
        size = summary.cell.benchmark_size
        yield Paragraph(f"On all {size:,}, pass@1 (plus) would be: {'; '.join(cases)}.", "warning")


def glossary(summary: Summary) -> Iterator[Block]:
    scored = [cell for cell in summary.cells if cell.findings]
    if not scored:
        return
    terms = {"pass@1": "The share of answers that pass."}
    if not all(cell.repairs for cell in scored):
        terms = {"pass@k": "The chance that one of k answers passes."}
    terms["plus tests"] = "The base tests, and hidden ones that the model never sees."
    terms["[low, high]"] = "The 95% interval, over problems."
    if "pass@k" in terms or len(summary.cells) > 1:
        terms["±"] = "The standard error."
    if any(cell.repairs for cell in scored):
        terms[ONE] = "The baseline: first answers, before the harness retries any."
        terms["asking again"] = "As many attempts with no feedback, estimated from first answers."
        terms["vs"] = "The harness's gain. An interval that holds 0 leaves it open."
        terms["tokens"] = "What one run uses, prompts included."
    yield Table(["Key", ""], [Row(each, "quiet") for each in terms.items()])


def _both(figures: Mapping[Tier, Figure[Estimate]]) -> list[Figure[Estimate]]:
    return [figures[tier] for tier in TIERS]


def _rows(
    summary: CellSummary,
    title: str,
    figures: Sequence[Figure[Estimate]],
    *more: str,
    tone: Tone = "plain",
) -> list[Row]:
    # The tokens take the standard error's room. The interval stays, as it never has zero width.
    shown = [formatting.with_interval(each.estimate, se=not summary.repairs) for each in figures]
    return [Row([title, *shown, *more], tone), *missing_rows(figures, summary)]
