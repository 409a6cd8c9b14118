"""A cell's tables. Each fits 80 columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.control import Control
from evalmill.analysis.costs import RunCost
from evalmill.analysis.repairs import ACCEPTED_BUT_WRONG
from evalmill.analysis.scores import Extremes, Figure
from evalmill.analysis.strategy import MARK, STEERED_MARK, checks_hidden_tests, only_asks_again
from evalmill.analysis.summary import CellFigures, CellSummary, Scores
from evalmill.report.document import Block, Paragraph, Row, Table, Tone
from evalmill.report.token_limit import token_limit_blocks
from evalmill.statistics import Estimate, Gain
from evalmill.sweepfile.records import TIERS, Tier

ONE, CEILING, TOKENS_A_RUN = "one attempt", "ceiling", "tokens a run"

_ByTier = Mapping[Tier, Figure[Estimate]]


def score_table(summary: CellSummary, findings: CellFigures, *, brief: bool = False) -> Table:
    """The `brief` one lacks the evidence under each figure."""
    baseline, harness, control = findings.baseline, findings.harness, findings.control
    conduct, titles = summary.conduct, tiers.titles(summary.cell.tiers)
    # Two gains with their errors and intervals leave no room for a column of tokens.
    beside = shows_tokens(summary) and (brief or conduct.is_plain or len(titles) == 1)
    rows: list[Row] = []

    def add(title: str, by_tier: _ByTier, *tokens: float | None, tone: Tone = "plain") -> None:
        figures = [by_tier[tier] for tier in titles]
        if brief:
            # The interval stays in place of the standard error, as it never has zero width.
            shown = (formatting.with_interval(f.estimate, se=conduct.is_plain) for f in figures)
            first, rest = Row([title, *shown], tone), _missing_rows(figures, summary)
        else:
            first, *rest = _figure_rows(title, figures, summary, tone)
            gains = [each.estimate for each in figures if isinstance(each.estimate, Gain)]
            rest[:0] = evidence_rows(gains) if gains else ()
        spent = [*map(formatting.tokens, tokens)] * shows_tokens(summary)
        if spent and not beside:
            rest.insert(0, Row([TOKENS_A_RUN, *spent * len(titles)], "quiet"))
        rows.extend([Row([*first.cells, *spent * beside], tone), *rest])

    if conduct.is_plain:
        for k in baseline.pass_at["plus"]:
            tokens = [baseline.spend.tokens] * (k == 1)
            add(conduct.marked(f"pass@{k}"), _scores_at(baseline, k), *tokens)
        return _filled(["", *titles.values(), *["tokens"] * beside], rows)
    add(conduct.baseline.marked(ONE), _scores_at(baseline, 1), baseline.spend.tokens)
    if isinstance(control, Control):
        add(control_title(summary), control.score, control.tokens)
    else:
        rows.append(Row(["asking again", *["unavailable"] * len(titles)]))
    add(conduct.title(short=True, marked=True), _scores_at(harness, 1), harness.spend.tokens)
    if findings.ceiling:
        add(CEILING, findings.ceiling)
    add("vs one attempt", findings.gain)
    if isinstance(control, Control):
        add("vs asking again", control.gain, tone="strong")
    rows += correction_rows([findings.gain[tier].estimate for tier in titles])
    return _filled(["pass@1", *titles.values(), *["tokens"] * beside], rows)


def _filled(header: Sequence[str], rows: Sequence[Row]) -> Table:
    blanks = [""] * len(header)
    return Table(header, [Row([*row.cells, *blanks][: len(header)], row.tone) for row in rows])


def control_title(summary: CellSummary) -> str:
    """It goes by the validators' verdicts, even where the harness's selector does not."""
    return f"asking again {STEERED_MARK if checks_hidden_tests(summary.cell) else MARK}"


def shows_tokens(summary: CellSummary) -> bool:
    return summary.findings is not None and summary.findings.baseline.spend.tokens is not None


def shows_accepted(summary: CellSummary) -> bool:
    """Only where a check decides on a retry or a choice does it accept an answer."""
    return summary.conduct.repairs or summary.conduct.selects_by_verdict


def detail_blocks(summary: CellSummary) -> Iterator[Block]:
    if (findings := summary.findings) is None:
        return
    conduct, sides = summary.conduct, {"": findings.baseline}
    if not conduct.is_plain:
        sides = {ONE: findings.baseline, conduct.title(short=True): findings.harness}
        if len(findings.baseline.pass_at["plus"]) > 1:
            yield from (_pass_at_k_table(summary, findings, tier) for tier in summary.cell.tiers)
    if conduct.repairs:
        yield _by_attempt_table(summary, findings)
        if findings.repairs:
            yield _repairs_table(findings.repairs, only_asks_again(summary.cell))
    yield _answers_table(summary, sides)
    if any(amount is not None for amount in vars(findings.baseline.spend).values()):
        yield _spend_table(sides, summary.cell.tiers)
    if isinstance(control := findings.control, Control):
        yield Paragraph(
            f"Tokens for a run: {formatting.tokens(control.tokens)} asking again, "
            f"{formatting.tokens(control.repair_tokens)} {conduct.title()}."
        )
    yield from token_limit_blocks(summary)


def _scores_at(scores: Scores, k: int) -> _ByTier:
    return {tier: scores.pass_at[tier][k] for tier in TIERS}


def _figure_rows(
    title: str, figures: Sequence[Figure[Estimate]], summary: CellSummary, tone: Tone = "plain"
) -> list[Row]:
    """A row of figures, and under it what the runs and problems that they lack could do."""
    row = Row([title, *(formatting.with_interval(each.estimate) for each in figures)], tone)
    rows = [row, *_missing_rows(figures, summary)]
    if figures[0].on_whole_benchmark:
        sign = isinstance(figures[0].estimate, Gain)
        cases = [extremes_text(each.on_whole_benchmark, sign) for each in figures]
        rows.append(Row([f"on all {summary.whole_size:,}", *cases], "quiet"))
    return rows


def _missing_rows(figures: Sequence[Figure[Estimate]], summary: CellSummary) -> list[Row]:
    first, rows = figures[0], []
    sign = isinstance(first.estimate, Gain)
    if first.estimate.problems < summary.scored_problems:
        some = f"{first.estimate.problems:,} with enough samples"
        rows.append(Row(["problems", *[some] * len(figures)], "quiet"))
    if first.with_missing_runs:
        cases = [extremes_text(each.with_missing_runs, sign) for each in figures]
        rows.append(Row(["missing runs", *cases], "quiet"))
    return rows


def extremes_text(extremes: Extremes | None, sign: bool) -> str:
    show = formatting.signed if sign else formatting.rate
    return f"worst {show(extremes.worst)}, best {show(extremes.best)}" if extremes else ""


def evidence_rows(gains: Sequence[Gain]) -> list[Row]:
    tests = [
        f"{formatting.p_value(g.corrected.p_value)}, won {g.won:,}, lost {g.lost:,}" for g in gains
    ]
    return [
        Row(["paired", *tests], "quiet"),
        Row(["can detect", *map(formatting.detectable, gains)], "quiet"),
    ]


def correction_rows(gains: Sequence[Gain]) -> list[Row]:
    if (count := gains[0].corrected.comparisons) == 1:
        return []
    return [Row(["corrected for", *[f"{count:,} comparisons"] * len(gains)], "quiet")]


def _pass_at_k_table(summary: CellSummary, findings: CellFigures, tier: Tier) -> Table:
    rows = []
    for k, baseline in findings.baseline.pass_at[tier].items():
        rows += _figure_rows(f"pass@{k}", [baseline, findings.harness.pass_at[tier][k]], summary)
    sides = (summary.conduct.baseline.marked(ONE), summary.conduct.title(marked=True))
    return Table([tiers.titles(summary.cell.tiers)[tier], *sides], rows)


def _by_attempt_table(summary: CellSummary, findings: CellFigures) -> Table:
    titles = tiers.titles(summary.cell.tiers)
    columns = zip(*(findings.by_attempt[tier] for tier in titles), strict=True)
    sign = f" {STEERED_MARK}" if summary.conduct.used("hidden", "Validate", "Repair") else ""
    rows = [
        Row([f"attempt {number}{sign * (number > 1)}", *map(formatting.with_interval, rates)])
        for number, rates in enumerate(columns, 1)
    ]
    return Table(
        ["one candidate after" if summary.conduct.selects else "pass@1 after", *titles.values()],
        rows,
    )


def _repairs_table(repairs: Mapping[str, Mapping[str, int]], resampled: bool) -> Table:
    rows = []
    for kind, into in repairs.items():
        total, fixed = sum(into.values()), into.get("passed", 0)
        rest = ", ".join(f"{name} {count:,}" for name, count in into.items() if name != "passed")
        rows.append(Row([kind, formatting.share(fixed, total), rest]))
    titles = ["error retried", "then passed"] if resampled else ["error sent back", "repaired"]
    return Table([*titles, "else became"], rows)


def _answers_table(summary: CellSummary, sides: Mapping[str, Scores]) -> Table:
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
    if shows_accepted(summary):
        rows.append(row(ACCEPTED_BUT_WRONG.replace("_", " "), wrong))
    rows.append(row("replies truncated", truncated))
    titles = [title or "count" for title in sides]
    return Table([f"answers{tiers.of_tests(summary.cell.tiers)}", *titles], rows)


def _spend_table(sides: Mapping[str, Scores], shown: tiers.Tiers) -> Table:
    rows = []
    for title, scores in sides.items():
        spend = scores.spend
        rows.append(Row([f"a run, {title}" if title else "a run", *_amounts(spend)]))
        if scores.reasoning:
            thinking = formatting.reasoning_tokens(scores.reasoning)
            rows.append(Row(["of which reasoning", thinking, "", ""], "quiet"))
        for tier in shown:
            solved = scores.pass_at[tier][1].estimate.mean
            amounts = _amounts(spend.for_each_solved(solved)) if solved else ["none solved"] * 3
            which = f", {tier}" if len(shown) > 1 else ""
            rows.append(Row([f"a solved problem{which}", *amounts], "quiet"))
    return Table(["spent on", "tokens", "cost", "time"], rows)


def _amounts(spend: RunCost) -> list[str]:
    return [
        formatting.tokens(spend.tokens),
        formatting.dollars(spend.cost),
        formatting.seconds(spend.seconds),
    ]
