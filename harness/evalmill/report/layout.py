"""The order of a report, and the tables that open it."""

from collections.abc import Iterator

from evalmill.analysis import formatting
from evalmill.analysis.conclusion import caveats, conclusion, why_not_comparable
from evalmill.analysis.control import Control
from evalmill.analysis.summary import CellSummary, Summary
from evalmill.report.brief import glossary, whole_benchmark
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.report.tables import MARK, detail_blocks, score_table
from evalmill.wording import counted

LEGEND = "Figures are mean ±standard error [95% interval], over problems."
SIDES = "The baseline is the first attempts. Asking again is estimated from them."


def report_document(summary: Summary, *, brief: bool = False) -> list[Block]:
    blocks: list[Block] = [Heading(summary.info.name, 1), *sweep_notes(summary)]
    if not brief:
        blocks += legend(summary)
    for cell in summary.cells:
        blocks += [Heading(cell.cell.label), Paragraph(cell_facts(cell), "quiet")]
        blocks += [Paragraph(conclusion(cell), "strong"), *_score_blocks(cell, brief)]
        if not brief:
            blocks += detail_blocks(cell)
    if len(summary.cells) > 1:
        blocks += [Heading("All cells: pass@1 on the plus tests"), overview(summary)]
    if brief:
        blocks += glossary(summary)
    return blocks


def sweep_notes(summary: Summary) -> Iterator[Block]:
    info = summary.info
    if info.state != "finished":
        state = "has not finished" if info.state == "running" else f"is {info.state}"
        reason = f": {info.state_reason.rstrip('.')}" if info.state_reason else ""
        yield Paragraph(f"This sweep {state}{reason}.", "warning")
    yield from (Paragraph(note, "quiet") for note in info.notes)
    if info.origin == "imported":
        yield Paragraph("These verdicts were imported, not graded by evalmill.", "quiet")


def legend(summary: Summary) -> Iterator[Block]:
    if any(cell.repairs for cell in summary.cells):
        yield Paragraph(SIDES, "quiet")
    yield Paragraph(LEGEND, "quiet")


def cell_facts(summary: CellSummary) -> str:
    cell, coverage = summary.cell, summary.coverage
    size = counted(coverage.planned_problems, "problem")
    if samples := cell.samples or (coverage.fewest == coverage.most and coverage.most):
        size += f" × {counted(samples, 'sample')}"
    facts = [cell.benchmark, size, f"{counted(coverage.done, 'run')} done"]
    if summary.repairs:
        facts.append(f"up to {summary.max_attempts} attempts")
    return " · ".join(facts)


def _score_blocks(summary: CellSummary, brief: bool) -> Iterator[Block]:
    if findings := summary.findings:
        yield score_table(summary, findings, brief=brief)
        if reason := why_not_comparable(summary.cell, summary.max_attempts):
            yield Paragraph(f"{MARK} {reason}", "quiet")
    for caveat in caveats(summary):
        yield Paragraph(caveat, "warning")
    if brief and findings:
        yield from whole_benchmark(summary, findings)


def overview(summary: Summary) -> Table:
    repairs = any(cell.repairs for cell in summary.cells)
    header = ["cell", "runs", "one attempt", f"harness {MARK}", "vs asking again"]
    rows = [_overview_row(cell) for cell in summary.cells]
    columns = None if repairs else 3
    return Table(header[:columns], [Row(row[:columns]) for row in rows])


def _overview_row(summary: CellSummary) -> list[str]:
    coverage, findings = summary.coverage, summary.findings
    runs = f"{coverage.done:,}" + (f"/{coverage.planned:,}" if coverage.missing else "")
    row = [summary.cell.label, runs]
    if findings:
        row.append(formatting.with_se(findings.baseline.pass_at["plus"][1].estimate))
    if findings and summary.repairs:
        row.append(formatting.with_se(findings.harness.pass_at["plus"][1].estimate))
        if isinstance(findings.control, Control):
            gain = findings.control.gain["plus"].estimate
            row.append(f"{formatting.signed(gain.mean)} {formatting.DIRECTIONS[gain.direction]}")
        else:
            row.append("unavailable")
    return row + [""] * (5 - len(row))
