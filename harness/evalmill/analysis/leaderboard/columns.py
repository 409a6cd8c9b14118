"""Which cells may stand in one column, and what each column is called."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evalmill.analysis.doubts import RULES
from evalmill.analysis.labels import column_of, row_of
from evalmill.analysis.leaderboard.board import MOST_MISSING, Column
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.leaderboard.naming import unique_names
from evalmill.wording import counted


@dataclass
class _Group:
    """`turn` tells apart the columns of a sweep that names one benchmark several times."""

    first: CellScores
    turn: int
    cells: list[CellScores] = field(default_factory=list)
    digests: set[str] = field(default_factory=set)

    def takes(self, scores: CellScores, turn: int) -> bool:
        if (turn, scores.rules) != (self.turn, self.first.rules) or not self._same_dataset(scores):
            return False
        ours, theirs = self.first.planned.keys(), scores.planned.keys()
        return ours == theirs or len(ours ^ theirs) <= MOST_MISSING * len(ours | theirs)

    def _same_dataset(self, scores: CellScores) -> bool:
        """Other graders' hashes have other lengths than ours, or are absent. Then names decide."""
        cell, first = scores.cell, self.first.cell
        digest = cell.benchmark_digest
        if digest and any(len(each) == len(digest) for each in self.digests):
            return digest in self.digests
        ours, theirs = first.benchmark_options, cell.benchmark_options
        agree = all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())
        return agree and cell.benchmark == first.benchmark


def columns_of(cells: Sequence[CellScores]) -> list[Column]:
    """In the order in which the files have them."""
    seen = Counter[tuple[object, ...]]()
    turns = {}
    for scores in cells:
        cell = scores.cell
        key = (scores.source, row_of(cell), cell.benchmark_digest or cell.benchmark, scores.rules)
        turns[scores] = seen[key]
        seen[key] += 1
    groups: list[_Group] = []
    for scores in sorted(cells, key=lambda each: -len(each.planned)):
        group = next((each for each in groups if each.takes(scores, turns[scores])), None)
        if group is None:
            groups.append(group := _Group(scores, turns[scores]))
        group.cells.append(scores)
        group.digests.add(scores.cell.benchmark_digest)
    places = {scores: place for place, scores in enumerate(cells)}
    groups.sort(key=lambda group: min(places[each] for each in group.cells))
    firsts = [group.first for group in groups]
    names = unique_names(firsts, lambda each: column_of(each.cell), _DETAILS)
    return [_column(name, group) for name, group in zip(names, groups, strict=True)]


def _column(name: str, group: _Group) -> Column:
    problems = dict.fromkeys(problem for each in group.cells for problem in each.planned)
    size = max(each.cell.benchmark_size for each in group.cells)
    return Column(name, tuple(problems), size, group.cells)


_DETAILS: tuple[Callable[[CellScores], str], ...] = (
    lambda each: " ".join(f"{key}={value}" for key, value in each.cell.benchmark_options.items()),
    lambda each: f"({RULES[each.rules]})",
    lambda each: f"({counted(len(each.planned), 'problem')})",
    lambda each: f"(dataset {each.cell.benchmark_digest[:8] or 'unknown'})",
    lambda each: f"(as in {each.source})",
)
