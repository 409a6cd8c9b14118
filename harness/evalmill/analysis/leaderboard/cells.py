"""The little of a cell that a leaderboard needs, which a file gives without its attempts."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalmill.analysis.conduct import Conduct
from evalmill.analysis.costs import mean_or_unknown, mean_tokens
from evalmill.analysis.doubts import causes_of, rules_of, sets_aside
from evalmill.analysis.results import CellResults, answer, planned_runs
from evalmill.analysis.warnings.rules import CellWarning, warnings_of
from evalmill.analysis.warnings.tally import Tally
from evalmill.statistics import Estimate, estimate_rate
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, SweepInfo
from evalmill.sweepfile.signs import Sign

_WITH_UNCOUNTED_CALLS = {Sign("unrecorded"), Sign("several_calls")}


class Solved(NamedTuple):
    """Of a problem's finished `runs`, those whose answer passes every test."""

    passed: int
    runs: int


@dataclass(frozen=True, eq=False)
class CellScores:
    """`solved` has the problems with a finished run. `failed` has a problem for each failed run.

    `spent` has the mean tokens of each problem's runs.
    """

    source: str
    info: SweepInfo
    cell: Cell
    solved: Mapping[str, Solved]
    failed: Sequence[str]
    in_doubt: Collection[str]
    warnings: Sequence[CellWarning]
    conduct: Conduct
    spent: Mapping[str, float | None]

    @classmethod
    def of(
        cls, source: str, info: SweepInfo, results: CellResults, warnings: Sequence[CellWarning]
    ) -> "CellScores":
        solved = {
            problem: Solved(sum(answer(run, "harness").grade.plus for run in runs), len(runs))
            for problem, runs in results.runs.items()
        }
        in_doubt = set(causes_of(results))
        spent = {problem: mean_tokens(runs) for problem, runs in results.runs.items()}
        found = (results.failed, in_doubt, warnings, results.conduct, spent)
        return cls(source, info, results.cell, solved, *found)

    @classmethod
    def read(cls, source: str, reader: SweepReader, cell: Cell) -> "CellScores":
        solved = {problem: Solved(*counts) for problem, counts in reader.solved(cell).items()}
        failed = [each.problem for each in reader.failures(cell)]
        signs, tokens = reader.signs(cell), reader.tokens(cell)
        spent = {p: (total := tokens[p]) and total / each.runs for p, each in solved.items()}
        # 0.1 kept a strategy's calls only in the run's path.
        for problem in {e.problem for e in signs if _WITH_UNCOUNTED_CALLS.issubset(e.found)}:
            spent[problem] = mean_tokens(reader.runs(cell, problem=problem, texts=False))
        warnings, conduct = warnings_of(Tally(cell, signs)), Conduct.of(cell, signs)
        found = (failed, reader.in_doubt(cell), warnings, conduct, spent)
        return cls(source, reader.info, cell, solved, *found)

    @property
    def rules(self) -> str:
        return rules_of(self.cell, self.info)

    @property
    def set_aside(self) -> Collection[str]:
        return self.in_doubt if sets_aside(self.rules) else ()

    @cached_property
    def rates(self) -> dict[str, float]:
        """pass@1 for each problem that counts."""
        aside = self.set_aside
        return {p: each.passed / each.runs for p, each in self.solved.items() if p not in aside}

    @cached_property
    def score(self) -> Estimate | None:
        """None for a cell that was stopped: when it ended depended on what it had scored."""
        if self.cell.stops or not self.rates:
            return None
        return estimate_rate(list(self.rates.values()))

    @cached_property
    def tokens(self) -> float | None:
        """Of a run, on the problems of its score."""
        return mean_or_unknown(map(self.spent.get, self.rates)) if self.score else None

    @cached_property
    def planned(self) -> dict[str, int]:
        return planned_runs(self.cell, self.done, self.failed)

    @property
    def done(self) -> dict[str, int]:
        return {problem: each.runs for problem, each in self.solved.items()}

    @cached_property
    def runs(self) -> int:
        return sum(each.runs for each in self.solved.values())

    @cached_property
    def planned_runs(self) -> int:
        return sum(self.planned.values())

    @property
    def mark(self) -> str:
        return self.conduct.mark


def distinct_files(paths: Iterable[Path]) -> list[Path]:
    """Patterns that overlap name a file twice."""
    first: dict[str, Path] = {}
    for path in paths:
        first.setdefault(os.path.realpath(path), path)
    return list(first.values())


def read_scores(path: Path, source: str | None = None) -> list[CellScores]:
    """`source` is what to call the file, if not by its path."""
    with SweepReader(path) as reader:
        return [CellScores.read(source or str(path), reader, cell) for cell in reader.cells()]
