"""The table of selectors that `grade --select` prints for a cell."""

from collections.abc import Iterator

from evalmill.analysis import formatting, tiers
from evalmill.analysis.pools import PoolFigures, Rates, has_candidates
from evalmill.analysis.strategy import MARK, STEERED_MARK, checks_hidden_tests, may_retry
from evalmill.report.document import Block, Heading, Paragraph, Row, Table, Tone
from evalmill.report.tables import correction_rows, extremes_text
from evalmill.statistics import Gain


def pool_blocks(figures: PoolFigures, *, named: bool) -> Iterator[Block]:
    cell, rows = figures.cell, []
    titles, mark = tiers.titles(cell.tiers), STEERED_MARK if checks_hidden_tests(cell) else MARK

    def add(title: str, by_tier: Rates, tone: Tone = "plain") -> None:
        shown = [by_tier[tier] for tier in titles]
        cells = (formatting.with_interval(each.estimate, se=False) for each in shown)
        rows.append(Row([title, *cells], tone))
        if shown[0].with_missing_runs and not isinstance(shown[0].estimate, Gain):
            cases = (extremes_text(each.with_missing_runs, sign=False) for each in shown)
            rows.append(Row(["missing runs", *cases], "quiet"))

    add("one sample" + f" {mark}" * may_retry(cell), figures.one_sample)
    for choice in figures.choices:
        add(f"{choice.name} {mark}", choice.selected, "strong")
        add("vs one sample", choice.gain, "quiet")
    add(f"best possible {mark}", figures.ceiling)
    rows += correction_rows([figures.choices[0].gain[tier].estimate for tier in titles])
    sizes = " to ".join(f"{size:,}" for size in sorted({figures.fewest, figures.most}))
    whose = "candidates of a run" if has_candidates(cell) else "samples"
    yield Heading(f"{cell.label}: " * named + f"Selection among {sizes} {whose}, ties averaged")
    yield Table(["pass@1", *titles.values()], rows)
    yield Paragraph(f"{mark} {figures.not_comparable}", "quiet")
