"""Several comparisons as one table and one sentence, with each warning said once."""

import re
from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting, tiers
from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison
from evalmill.analysis.conduct import footnotes
from evalmill.report.document import Block, Paragraph, Row, Table
from evalmill.wording import counted, natural_order, some_of

_Comparisons = Sequence[Comparison]
_NUMBER = re.compile(r"\d[\d,.]*")


def overview_blocks(comparisons: _Comparisons) -> Iterator[Block]:
    names = _pair_names(comparisons)
    for letter, cells in (("A", [e.a for e in comparisons]), ("B", [e.b for e in comparisons])):
        model = f":{cells[0].row}" if len({each.row for each in cells}) == 1 else ""
        yield Paragraph(f"{letter} is {cells[0].path}{model}", "quiet")
    tokens = any(e.tokens(cell) is not None for e in comparisons for cell in (e.a, e.b))
    header = ["pair", "A", *["tokens"] * tokens, "B", *["tokens"] * tokens, "B less A", "B is"]
    yield Table(header, [_row(*each, tokens) for each in zip(names, comparisons, strict=True)])
    yield Paragraph(_sentence(comparisons, names), "strong")
    yield from _warnings(comparisons, names)
    sides = ((cell.row, each.conduct(cell)) for each in comparisons for cell in (each.a, each.b))
    yield from (Paragraph(note, "quiet") for note in footnotes(sides))
    yield Paragraph(_legend(comparisons), "quiet")


def _pair_names(comparisons: _Comparisons) -> list[str]:
    """Each names only what varies."""
    a_varies = len({each.a.row for each in comparisons}) > 1
    b_varies = len({each.b.row for each in comparisons}) > 1
    several = len({each.a.column for each in comparisons}) > 1

    def name(a: ComparedCell, b: ComparedCell) -> str:
        models = " vs ".join(dict.fromkeys([b.row] * b_varies + [a.row] * a_varies))
        return " on ".join(filter(None, [models, a.column * several]))

    names = [name(each.a, each.b) for each in comparisons]
    if len(set(names)) == len(names):
        return names
    return [" vs ".join(dict.fromkeys([each.b.label, each.a.label])) for each in comparisons]


def _row(name: str, comparison: Comparison, tokens: bool) -> Row:
    def score(mean: float, compared: ComparedCell) -> list[str]:
        spent = [formatting.tokens(comparison.tokens(compared))] * tokens
        return [comparison.conduct(compared).marked(formatting.rate(mean)), *spent]

    contrast, gain = comparison.contrasts["plus"], comparison.gain
    verdict = formatting.DIRECTIONS[gain.direction]
    if comparison.stop and comparison.stop.verdict == "within":
        verdict = f"within {comparison.stop.margin:g}"
    cells = [name, *score(contrast.a.mean, comparison.a), *score(contrast.b.mean, comparison.b)]
    cells += [formatting.with_interval(gain, se=False), verdict + ", stopped" * comparison.stopped]
    return Row(cells, "strong" if gain.direction else "plain")


def _sentence(comparisons: _Comparisons, names: Sequence[str]) -> str:
    by_direction: dict[int, list[str]] = {-1: [], 1: [], 0: []}
    for name, each in zip(names, comparisons, strict=True):
        by_direction[each.gain.direction].append(name)
    total = f"{len(comparisons):,} pairs"
    if len(by_direction[0]) == len(comparisons):
        return f"There is no detectable difference between A and B in any of the {total}."
    parts: list[str] = []
    for direction, some in by_direction.items():
        word = formatting.DIRECTIONS[direction] if direction else "not detectably different"
        if len(some) == len(comparisons):
            return f"B is {word} than A in all {total}."
        if some:
            part = (
                f"{word} in {len(some):,}"
                if parts
                else f"{word} than A in {len(some):,} of {total}"
            )
            parts.append(part + f" ({some_of(some)})" * bool(direction))
    return f"B is {some_of(parts)}."


def _warnings(comparisons: _Comparisons, names: Sequence[str]) -> Iterator[Block]:
    """Those that differ only in their numbers are one warning, told with the largest."""
    kinds: dict[str, dict[str, str]] = {}
    for name, each in zip(names, comparisons, strict=True):
        for warning in each.warnings:
            kinds.setdefault(_NUMBER.sub("", warning), {}).setdefault(name, warning)
    for texts in kinds.values():
        largest, text = max(texts.items(), key=lambda item: natural_order(item[1].replace(",", "")))
        where = "every pair" if len(texts) == len(names) else some_of(list(texts))
        example = f", with the figures of {largest}" * (len(set(texts.values())) > 1)
        yield Paragraph(f"In {where}{example}: {text}", "warning")


def _legend(comparisons: _Comparisons) -> str:
    on = tiers.on_tests(tiers.shared([each.tiers for each in comparisons]))
    text = f"Figures are pass@1{on}, over each pair's common problems. The 95% intervals are "
    text += f"corrected for {counted(len(comparisons), 'comparison')}."
    if any(each.stopped for each in comparisons):
        text += " That of a stopped pair is a confidence sequence"
        decided = any(each.stop for each in comparisons)
        text += ", as its sweep set it where it decided the stop." if decided else "."
    return text
