"""The order of a report, and the tables that open it."""

from collections.abc import Iterator

from evalmill.analysis import formatting, tiers
from evalmill.analysis.conclusion import (
    caveats,
    conclusion,
    what_the_rules_decide,
)
from evalmill.analysis.control import Control
from evalmill.analysis.doubts import RULES
from evalmill.analysis.labels import option_words
from evalmill.analysis.strategy import MARK, STEERED_MARK
from evalmill.analysis.summary import CellSummary, Summary
from evalmill.report.brief import glossary, whole_benchmark
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.report.doubts import doubt_blocks
from evalmill.report.methods import method_blocks
from evalmill.report.overview import leaderboard_blocks, slice_blocks
from evalmill.report.tables import detail_blocks, score_table, shows_tokens
from evalmill.report.warnings import cell_warnings
from evalmill.wording import counted

LEGEND = "Figures are mean ±standard error [95% interval], over problems."
SIDES = "The baseline is the first attempts. Asking again is estimated from them."
_CEILING = "A cell's ceiling is its score with the best possible choice among its candidates."
_EQUAL_ATTEMPTS = "Here asking again has as many attempts as the harness, not as many tokens."
# These are known by their authors' rules, so saying so would be noise.
_FIRST_BENCHMARKS = ("humaneval+", "mbpp+", "starter")
_MOST_CONCLUSIONS = 6


def report_document(summary: Summary, *, brief: bool = False) -> list[Block]:
    """Of several models, the brief form is the leaderboard."""
    board, title = summary.leaderboard, Heading(summary.info.name, 1)
    methods = method_blocks(summary.curves, brief=brief)
    if len(summary.cells) < 2:
        warnings = [block for cell in summary.cells for block in cell_warnings(cell)]
        notes = [*sweep_notes(summary), *(() if brief else legend(summary))]
        ending = glossary(summary) if brief else slice_blocks(board)
        return [title, *warnings, *notes, *cell_blocks(summary, brief=brief), *methods, *ending]
    blocks = [title, *leaderboard_blocks(board), *sweep_notes(summary)]
    if brief and len(board.entries) == 1:
        return [*blocks, *cell_blocks(summary, brief=True), *methods, *glossary(summary)]
    if not all(cell.is_plain for cell in summary.cells):
        blocks += _repair_blocks(summary, conclusions=brief)
    blocks += methods
    if not brief:
        return [*blocks, *legend(summary), *cell_blocks(summary)]
    decided = ((cell.cell.label, what_the_rules_decide(cell)) for cell in summary.cells)
    return [*blocks, *(Paragraph(f"{label}: {words}") for label, words in decided if words)]


def cell_blocks(summary: Summary, *, brief: bool = False) -> Iterator[Block]:
    for cell in summary.cells:
        yield from (Heading(cell.cell.label), Paragraph(cell_facts(cell, summary), "quiet"))
        if len(summary.cells) > 1:
            yield from cell_warnings(cell)
        yield Paragraph(conclusion(cell), "strong")
        yield from _score_blocks(cell, brief)
        if not brief:
            yield from detail_blocks(cell)


def _repair_blocks(summary: Summary, *, conclusions: bool) -> Iterator[Block]:
    on = tiers.on_tests(tiers.shared([each.cell.tiers for each in summary.cells]))
    conducts = [each.conduct for each in summary.cells]
    what = ["repair"] * any(c.repairs for c in conducts)
    what += ["selection"] * any(c.selects for c in conducts)
    yield Heading(f"{' and '.join(what).capitalize()}: pass@1{on}")
    yield from overview(summary)
    if any(curve.lines for curve in summary.curves):
        yield Paragraph(_EQUAL_ATTEMPTS, "quiet")
    repairing = [each for each in summary.cells if not each.is_plain]
    if conclusions and len(repairing) <= _MOST_CONCLUSIONS:
        yield from (Paragraph(f"{each.cell.label}: {conclusion(each)}") for each in repairing)


def sweep_notes(summary: Summary) -> Iterator[Block]:
    info = summary.info
    if info.state != "finished":
        state = "has not finished" if info.state == "running" else f"is {info.state}"
        reason = f": {info.state_reason.rstrip('.')}" if info.state_reason else ""
        yield Paragraph(f"This sweep {state}{reason}.", "warning")
    yield from (Paragraph(note, "quiet") for note in info.notes)
    if info.origin == "sweep" and (billed := summary.billed).tokens:
        asked, written = map(formatting.tokens, (billed.prompt_tokens, billed.completion_tokens))
        cost = f", {formatting.dollars(billed.cost)}" if billed.cost else ""
        total = f"{formatting.tokens(billed.tokens)} tokens ({asked} prompt, {written} completion)"
        yield Paragraph(f"Billed in all: {total}{cost}.", "quiet")
    if info.origin == "imported":
        yield Paragraph("These verdicts were imported, not graded by evalmill.", "quiet")
    origins = dict.fromkeys((e.cell.benchmark, e.cell.benchmark_origin) for e in summary.cells)
    yield from (Paragraph(f"{name}: {origin}", "quiet") for name, origin in origins if origin)
    if _rules_differ(summary):
        yield Paragraph(
            "The cells were graded under different rules, which alone can change a score.",
            "warning",
        )


def _rules_differ(summary: Summary) -> bool:
    return len({cell.rules for cell in summary.cells}) > 1


def _rules_matter(summary: CellSummary, sweep: Summary) -> bool:
    cell = summary.cell
    if summary.rules != "authors" or summary.doubts or cell.rule_change or _rules_differ(sweep):
        return True
    return bool(cell.benchmark_origin) and cell.benchmark not in _FIRST_BENCHMARKS


def legend(summary: Summary) -> Iterator[Block]:
    if not all(cell.is_plain for cell in summary.cells):
        yield Paragraph(SIDES, "quiet")
    if any(cell.conduct.selects for cell in summary.cells):
        yield Paragraph(_CEILING, "quiet")
    yield Paragraph(LEGEND, "quiet")


def cell_facts(summary: CellSummary, sweep: Summary) -> str:
    cell, coverage = summary.cell, summary.coverage
    size = counted(coverage.planned_problems, "problem")
    if samples := cell.samples or (coverage.fewest == coverage.most and coverage.most):
        size += f" × {counted(samples, 'sample')}"
    benchmark = " ".join([cell.benchmark, *option_words(cell)])
    facts = [benchmark, size, f"{counted(coverage.done, 'run')} done"]
    if cell.stops:
        facts.append("stopped early, so each interval is a confidence sequence")
    if (conduct := summary.conduct).selects:
        facts.append(f"{conduct.candidates} candidates")
    if conduct.repairs:
        facts.append(f"up to {conduct.max_attempts} attempts{' each' * conduct.selects}")
    if _rules_matter(summary, sweep):
        facts.append(RULES[summary.rules])
    return " · ".join(facts)


def _score_blocks(summary: CellSummary, brief: bool) -> Iterator[Block]:
    if findings := summary.findings:
        yield score_table(summary, findings, brief=brief)
        if footnote := summary.conduct.footnote:
            yield Paragraph(footnote, "quiet")
    if decided := what_the_rules_decide(summary):
        yield Paragraph(decided)
    for caveat in caveats(summary):
        yield Paragraph(caveat, "warning")
    if brief and findings:
        yield from whole_benchmark(summary, findings)
    yield from doubt_blocks(summary, brief=brief)


def overview(summary: Summary) -> Iterator[Block]:
    tokens = any(map(shows_tokens, summary.cells))
    header = ["cell", "runs", "one attempt", f"harness {MARK}", *["tokens"] * tokens]
    header.append("vs asking again")
    rows, blanks = [], [""] * (len(header) - 1)
    for cell in summary.cells:
        row = _overview_row(cell, _rules_differ(summary), tokens)
        rows.append(Row([*row, *blanks][: len(header)]))
        rows += [Row([f"warning: {w.code}", *blanks], "quiet") for w in cell.warnings]
    yield Table(header, rows)
    marked = (each.conduct for each in summary.cells if each.findings)
    notes = (c.footnote if c.saw_hidden_tests else c.baseline.footnote for c in marked)
    yield from (Paragraph(note, "quiet") for note in dict.fromkeys(notes) if note)


def _overview_row(summary: CellSummary, name_rules: bool, tokens: bool) -> list[str]:
    coverage, findings = summary.coverage, summary.findings
    runs = f"{coverage.done:,}" + (
        f"/{coverage.planned:,}" if coverage.done < coverage.planned else ""
    )
    row = [summary.cell.label + f" ({RULES[summary.rules]})" * name_rules, runs]
    if findings is None:
        return row
    conduct = summary.conduct
    sides = (findings.baseline, findings.harness)
    one, harness = (formatting.with_se(each.pass_at["plus"][1].estimate) for each in sides)
    harness += f" {STEERED_MARK}" * conduct.saw_hidden_tests
    row += [conduct.baseline.marked(one), "" if conduct.is_plain else harness]
    row += [formatting.tokens(findings.harness.spend.tokens)] * tokens
    if isinstance(findings.control, Control):
        gain = findings.control.gain["plus"].estimate
        return [*row, f"{formatting.signed(gain.mean)} {formatting.DIRECTIONS[gain.direction]}"]
    return row if conduct.is_plain else [*row, "unavailable"]
