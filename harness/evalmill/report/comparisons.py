"""Comparisons as a document."""

from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison, Flip
from evalmill.analysis.gate import Gate
from evalmill.analysis.strategy import mark
from evalmill.report.comparison_overview import overview_blocks
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.report.layout import LEGEND
from evalmill.report.tables import correction_rows, evidence_rows, extremes_text

_MOST_FLIPS = 15


def comparisons_document(
    comparisons: Sequence[Comparison], *, details: bool = False
) -> Iterator[Block]:
    """One pair always has its details."""
    if len(comparisons) > 1:
        yield from overview_blocks(comparisons)
        if not details:
            yield Paragraph("Add --details for each pair's figures and problems.", "quiet")
            return
    if not all(each.stopped for each in comparisons):
        yield Paragraph(LEGEND, "quiet")
    for comparison in comparisons:
        a, b = comparison.a, comparison.b
        names = (b.row, a.row) if b.row != a.row else (b.label, a.label)
        on = f" on {a.column}" * (b.row != a.row and len(comparisons) > 1)
        yield Heading(" against ".join(names) + on)
        yield Paragraph(f"A is {a.name}", "quiet")
        yield Paragraph(f"B is {b.name}", "quiet")
        yield Paragraph(comparison.conclusion, "strong")
        yield _table(comparison)
        yield from (Paragraph(note, "quiet") for note in comparison.notes_on_marks)
        yield from (Paragraph(warning, "warning") for warning in comparison.warnings)
        yield from _flips(comparison.contrasts["plus"].flips, tiers.of_tests(comparison.tiers))


def gate_blocks(gate: Gate) -> Iterator[Paragraph]:
    verb = "is undecided" if gate.outcome == "undecided" else gate.outcome
    yield Paragraph(f"The gate {verb} (status {gate.status}).", "strong")
    yield from map(Paragraph, gate.sentences)


def _table(comparison: Comparison) -> Table:
    def title(letter: str, compared: ComparedCell) -> str:
        marked = f"{letter} {mark(compared.results.cell)}"
        return marked if comparison.why_not_comparable(compared) else letter

    titles = tiers.titles(comparison.tiers)
    contrasts = [comparison.contrasts[tiers.column(tier, comparison.tiers)] for tier in titles]
    gains = [each.difference.estimate for each in contrasts]
    rows = [
        Row([title("A", comparison.a), *(formatting.with_interval(each.a) for each in contrasts)]),
        Row([title("B", comparison.b), *(formatting.with_interval(each.b) for each in contrasts)]),
        Row(["B less A", *map(formatting.with_interval, gains)], "strong"),
    ]
    if comparison.stopped:
        rows.append(Row(["intervals", *["confidence sequence"] * len(gains)], "quiet"))
    else:
        rows += evidence_rows(gains)
    rows += correction_rows(gains)
    cases = [extremes_text(each.difference.with_missing_runs, sign=True) for each in contrasts]
    if any(cases):
        rows.append(Row(["missing runs", *cases], "quiet"))
    retried = max(each.results.max_attempts for each in (comparison.a, comparison.b)) > 1
    score = "one attempt" if comparison.side == "baseline" and retried else "pass@1"
    return Table([score, *titles.values()], rows)


def _flip_row(flip: Flip) -> Row:
    tallies = (f"{each.solved:,} of {each.runs:,}" for each in (flip.a, flip.b))
    return Row([flip.problem, *tallies, formatting.signed(flip.change)])


def _flips(flips: Sequence[Flip], of_tests: str) -> Iterator[Block]:
    for word, sign in (("lost", -1), ("won", 1)):
        some = [flip for flip in flips if flip.change * sign > 0]
        if rows := [_flip_row(flip) for flip in some[:_MOST_FLIPS]]:
            yield Table([f"B {word}{of_tests}", "A", "B", "change"], rows)
        if rest := [flip.problem for flip in some[_MOST_FLIPS:]]:
            yield Paragraph(f"And by no more than those: {', '.join(rest)}.", "quiet")
