"""What the selectors chose, in the report and in the verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.pools import RankedPool, pool_figures, pools_json
from evalmill.analysis.results import CellResults
from evalmill.analysis.summary import Summary
from evalmill.grading.batch import BatchItem
from evalmill.report.pools import pool_blocks
from evalmill_cli.grade.pools import Pool
from evalmill_cli.output.reports import print_summary
from evalmill_cli.terminal import print_json

Ranked = Sequence[tuple[Pool, RankedPool]]


def with_standings(
    lines: Iterable[dict[str, object]], items: Sequence[BatchItem], ranked: Ranked
) -> Iterator[dict[str, object]]:
    """`items` begin with those of the lines. An attempt that is in no pool has neither key set."""
    places = {id(item): (own, at) for pool, own in ranked for at, item in enumerate(pool.items)}
    for line, item in zip(lines, items, strict=False):
        if id(item) not in places:
            yield line | {"standing": None, "chosen": None}
            continue
        pool, at = places[id(item)]
        standing = {name: scores[at] for name, scores in pool.standings.items()}
        chosen = {name: score == pool.best[name] for name, score in standing.items()}
        yield line | {"standing": standing, "chosen": chosen}


def print_selected(
    summary: Summary, results: Sequence[CellResults], ranked: Ranked, *, as_json: bool
) -> None:
    """Each selector in each cell is one more chance of a false gain, so all are corrected."""
    pools = defaultdict[int, list[RankedPool]](list)
    for pool, own in ranked:
        pools[pool.cell].append(own)
    comparisons = len(pools) * len(ranked[0][1].standings)
    figures = [
        pool_figures(each, cell, pools[each.cell.id], comparisons)
        for each, cell in zip(results, summary.cells, strict=True)
    ]
    if as_json:
        report = summary_json(summary)
        for cell, each in zip(report["cells"], figures, strict=True):
            cell |= pools_json(each)
        print_json(report)
    else:
        named = len(figures) > 1
        blocks = (block for each in figures if each for block in pool_blocks(each, named=named))
        print_summary(summary, *blocks, as_json=False)
