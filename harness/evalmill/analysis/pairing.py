"""Which cells meet in a comparison, and what of the reference is left without a partner."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from evalmill.analysis.compared import ComparedCell, compared_cells
from evalmill.analysis.lookup import listed
from evalmill.analysis.stops import common_prefix
from evalmill.errors import InputError

Pair = tuple[ComparedCell, ComparedCell]
_Cells = Sequence[ComparedCell]


@dataclass(frozen=True)
class Pairing:
    """`gaps` has a sentence for each comparison that the reference calls for and cannot have.

    `why_none` is for when there are no `pairs`.
    """

    pairs: list[Pair]
    unpaired: list[ComparedCell]
    gaps: list[str]
    why_none: str = ""

    def require_pairs(self) -> None:
        if not self.pairs:
            raise InputError(self.why_none)


def pair_up(a: str, b: str | None) -> tuple[list[Pair], list[ComparedCell]]:
    """The pairs, and the cells left without a partner. Each side is FILE or FILE:CELL."""
    pairing = pair_cells(compared_cells(a), None if b is None else compared_cells(b))
    pairing.require_pairs()
    return pairing.pairs, pairing.unpaired


def pair_cells(left: _Cells, right: _Cells | None) -> Pairing:
    """Cells pair by benchmark. Several models on both sides pair by label too.

    A single model meets each on the other side, and with no B, a file's first meets the rest.
    """
    cells = [each.results.cell for each in left]
    mismatch = InputError(
        f"No two cells pair up: {left[0].path} has {listed(cells)}. "
        "Name a cell on each side, as in `evalmill compare a.db:1 b.db:2`."
    )
    every = [*left, *(right or ())]
    if right is None:
        left, right = _firsts_and_rest(left)
    elif len(left) > 1 or len(right) > 1:
        left, right = _apart(left, right)
    if not (left and right):
        raise mismatch
    by_label = not _meet_freely(left, right)
    near = {one: _on_its_benchmark(one, left, right) for one in left}
    meant = [
        (one, other)
        for one in left
        for other in (_namesakes(one, near[one], right) if by_label else near[one])
    ]
    if not meant and any(near.values()):
        raise mismatch

    pairs = [pair for pair in meant if common_problems(*pair)]
    paired = {each.name for pair in pairs for each in pair}
    unpaired = list({each.name: each for each in every if each.name not in paired}.values())
    one, other = meant[0] if meant else (left[0], right[0])
    why_none = (
        f"{one.name} and {other.name} have no problem with a finished run in common. "
        "Compare sweeps of the same benchmark."
    )
    gaps = [*_lacking(meant, near, right), *(_why_empty(*p) for p in meant if p not in pairs)]
    return Pairing(pairs, unpaired, list(dict.fromkeys(gaps)), "" if pairs else why_none)


def common_problems(a: ComparedCell, b: ComparedCell) -> list[str]:
    """Those with a finished run on both sides, which neither side sets aside.

    Of a stopped cell they are only its fair sample, in the order in which it took them.
    """
    aside = {*a.set_aside, *b.set_aside}
    ours = common_prefix(a.results, b.results) if a.stopped or b.stopped else a.results.runs
    return [each for each in ours if each in b.results.runs and each not in aside]


def _firsts_and_rest(cells: _Cells) -> tuple[_Cells, _Cells]:
    """One model on a benchmark that is listed twice is compared with itself."""
    firsts = {each.column: each for each in reversed(cells)}
    if len(firsts) == len(cells):
        firsts = {each.results.cell.benchmark: each for each in reversed(cells)}
    chosen = set(firsts.values())
    return [c for c in cells if c in chosen], [c for c in cells if c not in chosen]


def _apart(left: _Cells, right: _Cells) -> tuple[_Cells, _Cells]:
    """A cell that is on both sides stays on the one that names it alone."""
    if len(left) <= len(right):
        return left, [other for other in right if not any(map(other.is_same, left))]
    return [one for one in left if not any(map(one.is_same, right))], right


def _meet_freely(left: _Cells, right: _Cells) -> bool:
    if any(len({each.row for each in side}) == 1 and _one_each(side) for side in (left, right)):
        return True
    # Imported cells have their files' names, which differ from benchmark to benchmark.
    return _one_each(left) and (_one_each(right) or left[0].file == right[0].file)


def _one_each(cells: _Cells) -> bool:
    return len({each.column for each in cells}) == len(cells)


def _on_its_benchmark(one: ComparedCell, left: _Cells, right: _Cells) -> _Cells:
    """Two files may call one benchmark by different names, so at last its ids decide."""
    taken = {each.column for each in left}
    free = [other for other in right if other.column not in taken]
    return (
        [other for other in right if other.column == one.column]
        or [other for other in free if other.results.cell.benchmark == one.results.cell.benchmark]
        or [other for other in free if _share_ids(one, other)]
    )


def _share_ids(one: ComparedCell, other: ComparedCell) -> bool:
    return not one.planned.keys().isdisjoint(other.planned)


def _namesakes(one: ComparedCell, near: _Cells, right: _Cells) -> _Cells:
    """A label begins with its benchmark only in a file that has several."""

    def rest(each: ComparedCell) -> str:
        return f"{each.label} ".removeprefix(f"{each.column} ").strip()

    def alike(key: Callable[[ComparedCell], str]) -> _Cells:
        return [other for other in near if key(other) == key(one)]

    same = [other for other in right if other.label == one.label and _share_ids(one, other)]
    return same or alike(rest) or alike(lambda each: each.row)


def _lacking(meant: list[Pair], near: dict[ComparedCell, _Cells], right: _Cells) -> Iterator[str]:
    """A candidate that meets a model on one benchmark must meet it on every other."""
    rivals: dict[str, dict[str, None]] = {}
    for one, other in meant:
        rivals.setdefault(one.row, {})[other.row] = None
    for one, others in near.items():
        met = {other.row for each, other in meant if each is one}
        if not others:
            yield f"The candidate lacks {one.column}, which {one.path} has."
        elif not met:
            yield f"The candidate has no cell for {one.name}."
        elif right[0].info.origin == "sweep" or not _one_each(right):
            for row in rivals[one.row]:
                if row not in met:
                    yield f"{right[0].path}:{row} lacks {one.column}, which {one.path} has."


def _why_empty(a: ComparedCell, b: ComparedCell) -> str:
    for each in (b, a):
        if not each.results.runs:
            return f"All runs are missing from {each.name}, so it was not compared."
    return f"{a.name} and {b.name} have no problem with a finished run in common."
