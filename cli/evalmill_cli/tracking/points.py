"""From cells to the curves that a tracker gets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from evalmill.analysis.labels import row_of
from evalmill.analysis.leaderboard import CellScores
from evalmill.analysis.leaderboard.board import MOST_MISSING
from evalmill.analysis.leaderboard.notes import notes_on
from evalmill.hashing import content_hash
from evalmill.statistics import Estimate, estimate_rate, pass_at_k
from evalmill.statistics.averages import average_rate
from evalmill.statistics.estimates import DEFAULT_KS
from evalmill.sweepfile.records import Cell
from evalmill.wording import clip, plain
from evalmill_cli.tracking import names
from evalmill_cli.tracking.curves import Curve, Point

_LONGEST_NOTE = 4000
_LONGEST_AVERAGE = 100


def curves_of(cells: Iterable[CellScores], warn: Callable[[str], None]) -> list[Curve]:
    by_key: defaultdict[str, list[CellScores]] = defaultdict(list)
    for each in cells:
        by_key[_key(each.cell)].append(each)
    return [_curve(key, some, warn) for key, some in by_key.items()]


def _key(cell: Cell) -> str:
    """A model without a step is no checkpoint 0 of the training that has its name."""
    return content_hash(names.curve_name(cell), cell.step is None, names.curve_settings(cell))[:16]


def _curve(key: str, cells: Sequence[CellScores], warn: Callable[[str], None]) -> Curve:
    first = cells[0].cell
    return Curve(
        key=key,
        name=(name := names.curve_name(first)),
        slug=names.slug(name, key),
        settings=names.shown(names.curve_settings(first)),
        points=sorted(_points(_one_a_place(cells, warn)), key=lambda point: point.step),
        stepless=first.step is None,
    )


def is_whole(scores: CellScores) -> bool:
    """It has ended, with no more failed runs than the leaderboard ranks."""
    failed, planned = len(scores.failed), scores.planned_runs
    ended = scores.runs + failed >= planned
    return scores.score is not None and ended and failed <= MOST_MISSING * planned


def _one_a_place(cells: Sequence[CellScores], warn: Callable[[str], None]) -> list[CellScores]:
    """A curve has one value at a step: that of the latest sweep that finished."""
    kept: dict[tuple[str, int], CellScores] = {}
    for each in sorted(cells, key=lambda e: (is_whole(e), e.info.created), reverse=True):
        other = kept.setdefault((names.benchmark_slug(each), each.cell.step or 0), each)
        if is_whole(each) and other.solved != each.solved:
            warn(
                f"{each.source}: {each.cell.label} is not logged, since {other.source}: "
                f"{other.cell.label} has the same model, settings and step."
            )
    chosen = set(kept.values())
    return [each for each in cells if each in chosen]


def _points(cells: Sequence[CellScores]) -> Iterator[Point]:
    together: defaultdict[tuple[str, str, int], list[CellScores]] = defaultdict(list)
    for each in cells:
        together[each.source, row_of(each.cell), each.cell.step or 0].append(each)
    for (*_, step), some in together.items():
        for each in some:
            metrics = _metrics(each) if is_whole(each) else {}
            yield Point(
                name=names.benchmark_slug(each), step=step, metrics=metrics, note=_note(each)
            )
        if len(some) > 1 and all(map(is_whole, some)):
            average = _with_interval("pass_at_1", average_rate([each.rates for each in some]))
            yield Point(name=_average_name(some), step=step, metrics=average, note="")


def _average_name(cells: Sequence[CellScores]) -> str:
    """It names its benchmarks, since an average of others would be another curve."""
    slugs = "/".join(sorted(map(names.benchmark_slug, cells)))
    if len(slugs) > _LONGEST_AVERAGE:
        slugs = f"{len(cells)}_benchmarks-{content_hash(slugs)[:8]}"
    return f"average/{slugs}"


def _metrics(scores: CellScores) -> dict[str, float]:
    counts = [scores.solved[problem] for problem in scores.rates]
    metrics = _with_interval("pass_at_1", scores.score) if scores.score else {}
    for k in DEFAULT_KS:
        if 1 < k <= min(each.runs for each in counts):
            rates = [pass_at_k(each.runs, each.passed, k) for each in counts]
            metrics |= _with_interval(f"pass_at_{k}", estimate_rate(rates))
    metrics |= {"problems": len(counts), "warnings": len(scores.warnings)}
    return metrics | {f"warning_{each.code}": each.count for each in scores.warnings}


def _with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.mean, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _note(scores: CellScores) -> str:
    warnings = (f"{each.code}: {each.message} {each.fix}" for each in scores.warnings)
    return clip(plain("\n".join([*notes_on(scores), *warnings])), _LONGEST_NOTE)
