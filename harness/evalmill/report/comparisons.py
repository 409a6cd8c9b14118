"""Comparisons as a document."""

from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.comparison import Comparison, Flip
from evalmill.analysis.conclusion import why_not_comparable
from evalmill.analysis.pairing import ComparedCell
from evalmill.analysis.strategy import mark
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.report.layout import LEGEND
from evalmill.report.tables import evidence_rows, extremes_text

_MOST_FLIPS = 15


def comparisons_document(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield Paragraph(LEGEND, "quiet")
    for comparison in comparisons:
        yield Heading(f"{comparison.b.label} against {comparison.a.label}")
        yield Paragraph(f"A is {comparison.a.name}", "quiet")
        yield Paragraph(f"B is {comparison.b.name}", "quiet")
        yield Paragraph(comparison.conclusion, "strong")
        yield _table(comparison)
        notes = (
            f"{mark(each.results.cell)} {reason}"
            for each in (comparison.a, comparison.b)
            if (reason := _not_comparable(comparison, each))
        )
        yield from (Paragraph(note, "quiet") for note in dict.fromkeys(notes))
        yield from (Paragraph(warning, "warning") for warning in comparison.warnings)
        yield from _flips(comparison.contrasts["plus"].flips, tiers.of_tests(comparison.tiers))


def _not_comparable(comparison: Comparison, compared: ComparedCell) -> str | None:
    attempts = compared.results.max_attempts if comparison.side == "harness" else 1
    return why_not_comparable(compared.results.cell, attempts)


def _table(comparison: Comparison) -> Table:
    def title(letter: str, compared: ComparedCell) -> str:
        marked = f"{letter} {mark(compared.results.cell)}"
        return marked if _not_comparable(comparison, compared) else letter

    titles = tiers.titles(comparison.tiers)
    contrasts = [comparison.contrasts[tiers.column(tier, comparison.tiers)] for tier in titles]
    gains = [each.difference.estimate for each in contrasts]
    rows = [
        Row([title("A", comparison.a), *(formatting.with_interval(each.a) for each in contrasts)]),
        Row([title("B", comparison.b), *(formatting.with_interval(each.b) for each in contrasts)]),
        Row(["B less A", *map(formatting.with_interval, gains)], "strong"),
        *evidence_rows(gains),
    ]
    cases = [extremes_text(each.difference.with_missing_runs, sign=True) for each in contrasts]
    if any(cases):
        rows.append(Row(["missing runs", *cases], "quiet"))
    return Table(
        ["pass@1" if comparison.side == "harness" else "one attempt", *titles.values()], rows
    )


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
