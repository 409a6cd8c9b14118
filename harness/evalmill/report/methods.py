"""pass@1 against tokens, as text."""

from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.methods import Curve, words
from evalmill.analysis.methods.curve import Level, Point
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.wording import counted

ONE_SAMPLE, CEILING = "one sample", "ceiling of selection"
_VERDICTS = {"needs_samples": "unknown"}
_MOST_BRIEF = 6
_CEILING = (
    "The ceiling is the best possible choice among so many samples, all paid for, so a method that "
    "stops early or uses feedback can pass it."
)


def method_blocks(curves: Sequence[Curve], *, brief: bool = False) -> Iterator[Block]:
    """The brief form has a table only for a lone curve."""
    if brief and len(curves) > 1:
        yield Heading("Methods at equal tokens")
        for curve in curves[:_MOST_BRIEF]:
            yield Paragraph(f"{subject(curve)}: {words.conclusion(curve)}")
        if (more := len(curves) - _MOST_BRIEF) > 0:
            yield Paragraph(f"The full report has {more:,} more.", "quiet")
        return
    for curve in curves:
        yield Heading("Methods at equal tokens" + f": {subject(curve)}" * (len(curves) > 1))
        winner, others = words.conclusion_parts(curve)
        yield from (Paragraph(winner, "strong"), *[Paragraph(others)] * bool(others))
        if curve.lines:
            yield curve_table(curve, brief=brief)
        yield from note_blocks(curve, brief=brief)


def subject(curve: Curve) -> str:
    return f"{curve.model} on {curve.benchmark}"


def note_blocks(curve: Curve, *, brief: bool = False) -> Iterator[Block]:
    yield from (Paragraph(each, "warning") for each in words.cautions(curve))
    if notes := words.notes(curve):
        yield Paragraph(" ".join([*notes, *[_CEILING] * (not brief)]), "quiet")


def curve_table(curve: Curve, *, brief: bool = False) -> Table:
    """The brief one has only the methods' budgets."""
    assert curve.one_sample is not None
    rows = [_level_row(ONE_SAMPLE, curve.one_sample)]
    for line in curve.lines:
        for point in line.points:
            title = f"{words.method_name(line)}, {budget(point)}"
            score = formatting.with_interval(point.score, se=False)
            cells = [title, formatting.tokens(point.tokens), score, against_control(point)]
            rows.append(Row(cells, "strong" if point.leads else "plain"))
            if not brief:
                rows += _evidence_rows(point)
    if not brief:
        for checks, levels in curve.controls.items():
            name = words.control_name(curve, checks)
            rows += [_level_row(f"{name}, {tries(each)}", each) for each in levels[1:]]
        rows += [_level_row(f"{CEILING}, {samples(each)}", each) for each in curve.ceiling[1:]]
    score = f"pass@1{tiers.of_tests(curve.tiers)}"
    return Table(["method", "tokens", score, "vs asking again"], rows)


def budget(point: Point) -> str:
    parts = [counted(point.candidates, "candidate")] * (point.candidates > 1)
    parts += [counted(point.attempts, "attempt")] * (point.attempts > 1)
    limits = point.cell.harness.budget.model_dump(exclude_none=True) if point.cell.harness else {}
    within = "".join(f" within {amount:,.10g} {name}" for name, amount in limits.items())
    return " × ".join(parts) + within


def tries(level: Level) -> str:
    return counted(level.samples, "try", "tries")


def samples(level: Level) -> str:
    return counted(level.samples, "sample")


def against_control(point: Point) -> str:
    contest = point.contest
    verdict = _VERDICTS.get(contest.verdict, contest.verdict)
    return f"{formatting.signed(contest.gain.mean)} {verdict}"


def _evidence_rows(point: Point) -> Iterator[Row]:
    contest, ends = point.contest, point.contest.gain.corrected
    low, high = formatting.interval(ends.low, ends.high, sign=True)
    made = f"{contest.tries:.1f}".removesuffix(".0")
    title = "control, out of samples" if contest.ran_out else f"control, {made} tries"
    figures = [formatting.tokens(contest.tokens), formatting.rate(contest.score)]
    yield Row([title.replace(", 1 tries", ", 1 try"), *figures, f"[{low}, {high}]"], "quiet")
    if point.ceiling:
        yield Row(["any candidate right", "", formatting.rate(point.ceiling.mean), ""], "quiet")


def _level_row(title: str, level: Level) -> Row:
    score = formatting.with_interval(level.score, se=False)
    return Row([title, formatting.tokens(level.tokens), score, ""])
