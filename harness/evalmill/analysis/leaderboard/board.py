"""A leaderboard as plain data: models down, benchmarks across."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis.doubts import RULES
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.statistics import Estimate
from evalmill.wording import counted

# A cell may lack this share of its column's runs, and still be ranked.
MOST_MISSING = 0.05


@dataclass(frozen=True)
class Column:
    """Cells on the same `problems`, of the `size` that their benchmark has, under the same rules.

    `name` is unique in its leaderboard.
    """

    name: str
    problems: tuple[str, ...]
    size: int
    cells: Sequence[CellScores]
    in_average: bool = False

    @property
    def title(self) -> str:
        name, count, fair = self.name, len(self.problems), RULES["fair"]
        facts = []
        if count < self.size:
            name = name.removesuffix(f" ({counted(count, 'problem')})")
            facts.append(f"{count:,} of {self.size:,}")
        facts += [fair] * (self.cells[0].rules == "fair" and fair not in name)
        return f"{name} ({', '.join(facts)})" if facts else name

    def tag(self, name: str) -> dict[str, str]:
        """By problem. One file with the tag is enough, since the problems are the same in all."""
        return {
            problem: value
            for each in self.cells
            if name in each.cell.tags
            for problem, value in zip(each.cell.problems, each.cell.tags[name], strict=True)
            if value
        }

    def finished(self, scores: CellScores) -> float:
        """The share of the column that the cell has, each problem counting the same."""
        done = sum(each.runs / scores.planned[p] for p, each in scores.solved.items())
        return done / max(len(self.problems), 1)


@dataclass(frozen=True)
class Entry:
    """A model, with its `cells` by column name. `label` is unique in its leaderboard.

    One that is ranked has an `average`, and one that is not says why in `unranked`. `behind` is its
    average less the best one's, with the corrected interval. Entries of one `series` differ only in
    their checkpoint, and make a curve over `step`. `tokens` are a run's, averaged as scores are.
    """

    label: str
    step: int | None
    series: str
    cells: Mapping[str, CellScores]
    average: Estimate | None = None
    behind: Estimate | None = None
    best: bool = False
    tied_with_best: bool = False
    unranked: str = ""
    tokens: float | None = None


@dataclass(frozen=True)
class Slice:
    """The problems of a column that have one value of a tag. `scores` go by label."""

    column: str
    value: str
    problems: int
    scores: Mapping[str, Estimate]


@dataclass(frozen=True)
class Leaderboard:
    """The `entries` are best first. `choice` is one sentence, or empty if there is one entry.

    `cautions` say what else could explain a difference. `slices` are by the tag `by`.
    """

    columns: Sequence[Column]
    entries: Sequence[Entry]
    choice: str
    cautions: Sequence[str]
    by: str | None = None
    slices: Sequence[Slice] = ()

    def name_of(self, entry: Entry, column: str) -> str:
        return f"{entry.label} on {column}" if len(self.columns) > 1 else entry.label
