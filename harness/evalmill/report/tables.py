"""A cell's tables. Each fits 80 columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from evalmill.analysis import formatting
from evalmill.analysis.control import Control
from evalmill.analysis.costs import RunCost
from evalmill.analysis.repairs import ACCEPTED_BUT_WRONG
from evalmill.analysis.results import TIERS, Tier
from evalmill.analysis.scores import Extremes, Figure
from evalmill.analysis.strategy import harness_title, only_asks_again
from evalmill.analysis.summary import CellFigures, CellSummary, Scores
from evalmill.report.document import Block, Paragraph, Row, Table, Tone
from evalmill.statistics import Estimate, Gain

MARK = "†"
ONE, AGAIN = "one attempt", f"asking again {MARK}"
TIER_TITLES = [f"{tier} tests" for tier in TIERS]


def score_table(summary: CellSummary, findings: CellFigures) -> Table:
    if not summary.repairs:
        rows = [
            row
            for k in findings.baseline.pass_at["plus"]
            for row in _figure_rows(f"pass@{k}", scores_at(findings.baseline, k), summary)
        ]
        return Table(["", *TIER_TITLES], rows)
    control = findings.control
    rows = _figure_rows(ONE, scores_at(findings.baseline, 1), summary)
    if isinstance(control, Control):
        rows += _figure_rows(AGAIN, [control.score[tier] for tier in TIERS], summary)
    else:
        rows.append(Row(["asking again", "unavailable", "unavailable"]))
    rows += _figure_rows(marked_title(summary), scores_at(findings.harness, 1), summary)
    rows += _gain_rows("vs one attempt", findings.gain, summary, "plain")
    if isinstance(control, Control):
        rows += _gain_rows("vs asking again", control.gain, summary, "strong")
    return Table(["pass@1", *TIER_TITLES], rows)


def marked_title(summary: CellSummary) -> str:
    return f"{harness_title(summary.cell)} {MARK}"


def detail_blocks(summary: CellSummary) -> Iterator[Block]:
    if (findings := summary.findings) is None:
        return
    sides = {ONE: findings.baseline}
    if summary.repairs:
        sides[harness_title(summary.cell)] = findings.harness
        if len(findings.baseline.pass_at["plus"]) > 1:
            yield from (_pass_at_k_table(summary, findings, tier) for tier in TIERS)
        yield _by_attempt_table(findings)
        if findings.repairs:
            yield _repairs_table(findings.repairs, only_asks_again(summary.cell))
    yield _answers_table(sides)
    if any(amount is not None for amount in vars(findings.baseline.spend).values()):
        yield _spend_table(sides)
    if isinstance(control := findings.control, Control):
        yield Paragraph(
            f"Tokens for a run: {formatting.tokens(control.tokens)} asking again, "
            f"{formatting.tokens(control.repair_tokens)} {harness_title(summary.cell)}."
        )


def scores_at(scores: Scores, k: int) -> list[Figure[Estimate]]:
    return [scores.pass_at[tier][k] for tier in TIERS]


def _figure_rows(
    title: str, figures: Sequence[Figure[Estimate]], summary: CellSummary, tone: Tone = "plain"
) -> list[Row]:
    """A row of figures, and under it what the runs and problems that they lack could do."""
    row = Row([title, *(formatting.with_interval(each.estimate) for each in figures)], tone)
    rows = [row, *missing_rows(figures, summary)]
    if figures[0].on_whole_benchmark:
        sign = isinstance(figures[0].estimate, Gain)
        cases = [extremes_text(each.on_whole_benchmark, sign) for each in figures]
        rows.append(Row([f"on all {summary.cell.benchmark_size:,}", *cases], "quiet"))
    return rows


def missing_rows(figures: Sequence[Figure[Estimate]], summary: CellSummary) -> list[Row]:
    first, rows = figures[0], []
    sign = isinstance(first.estimate, Gain)
    if first.estimate.problems < summary.coverage.problems:
        some = f"{first.estimate.problems:,} with enough samples"
        rows.append(Row(["problems", *[some] * len(figures)], "quiet"))
    if first.with_missing_runs:
        cases = [extremes_text(each.with_missing_runs, sign) for each in figures]
        rows.append(Row(["missing runs", *cases], "quiet"))
    return rows


def extremes_text(extremes: Extremes | None, sign: bool) -> str:
    show = formatting.signed if sign else formatting.rate
    return f"worst {show(extremes.worst)}, best {show(extremes.best)}" if extremes else ""


def _gain_rows(
    title: str, gains: Mapping[Tier, Figure[Gain]], summary: CellSummary, tone: Tone
) -> list[Row]:
    figures = [gains[tier] for tier in TIERS]
    first, *rest = _figure_rows(title, figures, summary, tone)
    return [first, *evidence_rows([figure.estimate for figure in figures]), *rest]


def evidence_rows(gains: Sequence[Gain]) -> list[Row]:
    tests = [f"{formatting.p_value(g.p_value)}, won {g.won:,}, lost {g.lost:,}" for g in gains]
    return [
        Row(["paired", *tests], "quiet"),
        Row(["can detect", *map(formatting.detectable, gains)], "quiet"),
    ]


def _pass_at_k_table(summary: CellSummary, findings: CellFigures, tier: Tier) -> Table:
    rows = []
    for k, baseline in findings.baseline.pass_at[tier].items():
        rows += _figure_rows(f"pass@{k}", [baseline, findings.harness.pass_at[tier][k]], summary)
    return Table([f"{tier} tests", ONE, marked_title(summary)], rows)


def _by_attempt_table(findings: CellFigures) -> Table:
    columns = zip(*(findings.by_attempt[tier] for tier in TIERS), strict=True)
    rows = [
        Row([f"attempt {number}", *map(formatting.with_interval, rates)])
        for number, rates in enumerate(columns, 1)
    ]
    return Table(["pass@1 after", *TIER_TITLES], rows)


def _repairs_table(repairs: Mapping[str, Mapping[str, int]], resampled: bool) -> Table:
    rows = []
    for kind, into in repairs.items():
        total, fixed = sum(into.values()), into.get("passed", 0)
        rest = ", ".join(f"{name} {count:,}" for name, count in into.items() if name != "passed")
        rows.append(Row([kind, formatting.share(fixed, total), rest]))
    titles = ["error retried", "then passed"] if resampled else ["error sent back", "repaired"]
    return Table([*titles, "else became"], rows)


def _answers_table(sides: Mapping[str, Scores]) -> Table:
    def row(title: str, cell: Callable[[Scores], str], tone: Tone = "plain") -> Row:
        return Row([title, *map(cell, sides.values())], tone)

    def with_outcome(kind: str) -> Row:
        return row(
            kind, lambda s: formatting.share(s.outcomes.get(kind, 0), sum(s.outcomes.values()))
        )

    def wrong(scores: Scores) -> str:
        each = scores.accepted_but_wrong["plus"]
        return f"{formatting.share(each.runs, each.accepted)} accepted"

    def truncated(scores: Scores) -> str:
        known = scores.truncated is not None
        return (
            formatting.share(scores.truncated or 0, scores.replies) if known else formatting.UNKNOWN
        )

    kinds = dict.fromkeys(kind for scores in sides.values() for kind in scores.outcomes)
    rows = [with_outcome(kind) for kind in kinds]
    rows += [row(ACCEPTED_BUT_WRONG.replace("_", " "), wrong), row("replies truncated", truncated)]
    return Table(["answers, plus tests", *sides], rows)


def _spend_table(sides: Mapping[str, Scores]) -> Table:
    rows = []
    for title, scores in sides.items():
        spend = scores.spend
        rows.append(Row([f"a run, {title}", *_amounts(spend)]))
        for tier in TIERS:
            solved = scores.pass_at[tier][1].estimate.mean
            amounts = _amounts(spend.for_each_solved(solved)) if solved else ["none solved"] * 3
            rows.append(Row([f"a solved problem, {tier}", *amounts], "quiet"))
    return Table(["spent on", "tokens", "cost", "time"], rows)


def _amounts(spend: RunCost) -> list[str]:
    return [
        formatting.tokens(spend.tokens),
        formatting.dollars(spend.cost),
        formatting.seconds(spend.seconds),
    ]
