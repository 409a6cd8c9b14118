"""Which cells may stand in one column, and what each column is called."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evalmill.analysis.datasets import same_dataset
from evalmill.analysis.doubts import RULES
from evalmill.analysis.labels import column_of, option_words, row_of
from evalmill.analysis.leaderboard.board import MOST_MISSING, Column
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.leaderboard.naming import unique_names
from evalmill.wording import counted


@dataclass
class _Group:
    """`datasets` has a cell for each way in which those of the group describe theirs."""

    cells: list[CellScores] = field(default_factory=list)
    models: set[object] = field(default_factory=set)
    datasets: dict[object, CellScores] = field(default_factory=dict)

    @property
    def first(self) -> CellScores:
        return self.cells[0]

    def takes(self, scores: CellScores) -> bool:
        if scores.rules != self.first.rules or _model(scores) in self.models:
            return False
        for each in self.datasets.values():
            if same_dataset(each.info, each.cell, scores.info, scores.cell) is False:
                return False
        ours, theirs = self.first.planned.keys(), scores.planned.keys()
        return ours == theirs or len(ours ^ theirs) <= MOST_MISSING * len(ours | theirs)

    def add(self, scores: CellScores) -> None:
        self.cells.append(scores)
        self.models.add(_model(scores))
        self.datasets.setdefault((_dataset(scores), scores.info.origin), scores)


def _model(scores: CellScores) -> object:
    return scores.source, row_of(scores.cell), scores.cell.step


def _dataset(scores: CellScores) -> object:
    cell = scores.cell
    return cell.benchmark_digest or (cell.benchmark, str(cell.benchmark_options))


def columns_of(cells: Sequence[CellScores]) -> list[Column]:
    """In the order in which the files have them.

    Where a sweep names one benchmark several times, as with other limits, its labels decide.
    """
    times = Counter((_model(each), _dataset(each)) for each in cells)
    repeated = {each for each in cells if times[_model(each), _dataset(each)] > 1}
    groups: list[_Group] = []
    for scores in sorted(cells, key=lambda each: (-len(each.planned), each not in repeated)):
        fitting = [each for each in groups if each.takes(scores)]
        named = [each for each in fitting if column_of(each.first.cell) == column_of(scores.cell)]
        if (group := next(iter(named if named or scores in repeated else fitting), None)) is None:
            groups.append(group := _Group())
        group.add(scores)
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
    lambda each: " ".join(option_words(each.cell)),
    lambda each: f"({RULES[each.rules]})",
    lambda each: f"({counted(len(each.planned), 'problem')})",
    lambda each: f"(dataset {each.cell.benchmark_digest[:8] or 'unknown'})",
    lambda each: f"(as in {each.source})",
)
