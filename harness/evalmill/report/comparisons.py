"""Comparisons as a document."""

from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.comparison import Comparison, Flip
from evalmill.analysis.gate import Gate
from evalmill.report.comparison_overview import overview_blocks
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.report.layout import LEGEND
from evalmill.report.tables import TOKENS_A_RUN, correction_rows, evidence_rows, extremes_text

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
    titles = tiers.titles(comparison.tiers)
    contrasts = [comparison.contrasts[tiers.column(tier, comparison.tiers)] for tier in titles]
    gains = [each.difference.estimate for each in contrasts]
    sides = {"A": comparison.a, "B": comparison.b}
    rows, tokens = [], {letter: comparison.tokens(each) for letter, each in sides.items()}
    for letter, compared in sides.items():
        scores = (formatting.with_interval(e.a if letter == "A" else e.b) for e in contrasts)
        rows.append(Row([comparison.conduct(compared).marked(letter), *scores]))
        if any(each is not None for each in tokens.values()):
            spent = [formatting.tokens(tokens[letter])] * len(contrasts)
            rows.append(Row([TOKENS_A_RUN, *spent], "quiet"))
    rows.append(Row(["B less A", *map(formatting.with_interval, gains)], "strong"))
    if comparison.stopped:
        rows.append(Row(["intervals", *["confidence sequence"] * len(gains)], "quiet"))
    else:
        rows += evidence_rows(gains)
    rows += correction_rows(gains)
    cases = [extremes_text(each.difference.with_missing_runs, sign=True) for each in contrasts]
    if any(cases):
        rows.append(Row(["missing runs", *cases], "quiet"))
    retried = not all(each.results.conduct.is_plain for each in sides.values())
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
