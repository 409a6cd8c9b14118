"""Comparisons as a document, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from evalmill_cli.compare.comparison import Comparison, Contrast, Flip
from evalmill_cli.compare.pairing import Contender
from evalmill_cli.report import wording
from evalmill_cli.report.as_json import FORMAT, Json, coverage_json, figure_json
from evalmill_cli.report.conclusion import why_not_comparable
from evalmill_cli.report.document import Block, Heading, Paragraph, Row, Table
from evalmill_cli.report.layout import LEGEND
from evalmill_cli.report.results import SUITES
from evalmill_cli.report.summary import coverage_of
from evalmill_cli.report.tables import MARK, SUITE_TITLES, evidence_rows, extremes_text

_MOST_FLIPS = 15
_VERDICTS = {1: "better", 0: "no detectable difference", -1: "worse"}


def conclusion(comparison: Comparison) -> str:
    gain = comparison.gain
    size = wording.change(gain)
    over = f"on the plus tests of {wording.counted(gain.problems, 'common problem')}"
    if gain.direction:
        return f"B is {_VERDICTS[gain.direction]} than A {over} ({size})."
    return (
        f"There is no detectable difference between A and B {over} ({size}); "
        f"{wording.could_be_missed(gain, 'one')}."
    )


def comparisons_document(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield Paragraph(LEGEND, "quiet")
    for comparison in comparisons:
        yield Heading(f"{comparison.b.label} against {comparison.a.label}")
        yield Paragraph(f"A is {comparison.a.name}", "quiet")
        yield Paragraph(f"B is {comparison.b.name}", "quiet")
        yield Paragraph(conclusion(comparison), "strong")
        yield _table(comparison)
        reasons = (_not_comparable(comparison, each) for each in (comparison.a, comparison.b))
        for reason in filter(None, dict.fromkeys(reasons)):
            yield Paragraph(f"{MARK} {reason}", "quiet")
        yield from (Paragraph(warning, "warning") for warning in comparison.warnings)
        yield from _flips(comparison.contrasts["plus"].flips)


def _not_comparable(comparison: Comparison, contender: Contender) -> str | None:
    attempts = contender.results.max_attempts if comparison.side == "harness" else 1
    return why_not_comparable(contender.results.cell, attempts)


def _table(comparison: Comparison) -> Table:
    def title(letter: str, contender: Contender) -> str:
        return f"{letter} {MARK}" if _not_comparable(comparison, contender) else letter

    contrasts = [comparison.contrasts[suite] for suite in SUITES]
    gains = [each.difference.estimate for each in contrasts]
    rows = [
        Row([title("A", comparison.a), *(wording.with_interval(each.a) for each in contrasts)]),
        Row([title("B", comparison.b), *(wording.with_interval(each.b) for each in contrasts)]),
        Row(["B less A", *map(wording.with_interval, gains)], "strong"),
        *evidence_rows(gains),
    ]
    cases = [extremes_text(each.difference.with_missing_runs, sign=True) for each in contrasts]
    if any(cases):
        rows.append(Row(["missing runs", *cases], "quiet"))
    return Table(["pass@1" if comparison.side == "harness" else "one attempt", *SUITE_TITLES], rows)


def _flips(flips: Sequence[Flip]) -> Iterator[Block]:
    for word, sign in (("lost", -1), ("won", 1)):
        some = [flip for flip in flips if flip.change * sign > 0]
        rows = [
            Row(
                [
                    flip.problem,
                    *(f"{each.solved:,} of {each.runs:,}" for each in (flip.a, flip.b)),
                    wording.signed(flip.change),
                ]
            )
            for flip in some[:_MOST_FLIPS]
        ]
        if rows:
            yield Table([f"B {word}, plus tests", "A", "B", "change"], rows)
        if rest := [flip.problem for flip in some[_MOST_FLIPS:]]:
            yield Paragraph(f"And by no more than those: {', '.join(rest)}.", "quiet")


def comparisons_json(comparisons: Sequence[Comparison], unpaired: Sequence[Contender]) -> Json:
    return {
        "format": FORMAT,
        "worse": any(each.gain.direction < 0 for each in comparisons),
        "comparisons": [
            {
                "a": _contender(each.a),
                "b": _contender(each.b),
                "side": each.side,
                "verdict": _VERDICTS[each.gain.direction],
                "conclusion": conclusion(each),
                "warnings": each.warnings,
                **{suite: _contrast(contrast) for suite, contrast in each.contrasts.items()},
            }
            for each in comparisons
        ],
        "unpaired": [_contender(each) for each in unpaired],
    }


def _contender(contender: Contender) -> Json:
    coverage = coverage_json(contender.results.cell, coverage_of(contender.results))
    return {"file": str(contender.path), "label": contender.label, **coverage}


def _contrast(contrast: Contrast) -> Json:
    return {
        "a": asdict(contrast.a),
        "b": asdict(contrast.b),
        "difference": figure_json(contrast.difference),
        "flipped": [asdict(flip) | {"change": flip.change} for flip in contrast.flips],
    }
