"""A cell's finished runs by problem, and how many it should have had."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from evalmill.analysis.conduct import Conduct
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, FailedRun, RunRecord, Tier
from evalmill.sweepfile.run_journal import by_candidate
from evalmill.sweepfile.signs import RunSigns, signs_of

Side = Literal["baseline", "harness"]


def answer(run: RunRecord, side: Side | Literal["ceiling"]) -> AttemptRecord:
    """The "ceiling" is the best that a selector could have chosen."""
    if side == "ceiling":
        return max(candidate_answers(run), key=lambda each: (each.grade.plus, each.grade.base))
    return run.attempts[0 if side == "baseline" else run.chosen - 1]


def candidate_answers(run: RunRecord) -> list[AttemptRecord]:
    """What the selector chose among. Without selection, the run's answer."""
    answers = [each for each in run.attempts if each.standing is not None]
    return answers or [run.attempts[run.chosen - 1]]


def solves(attempt: AttemptRecord, tier: Tier) -> bool:
    return attempt.grade.base if tier == "base" else attempt.grade.plus


def solved_share(runs: Sequence[RunRecord], side: Side, tier: Tier) -> float:
    return sum(solves(answer(run, side), tier) for run in runs) / len(runs)


def outcome(attempt: AttemptRecord) -> str:
    return "passed" if attempt.grade.plus else attempt.grade.kind


def planned_runs(cell: Cell, done: Mapping[str, int], failed: Iterable[str]) -> dict[str, int]:
    """The runs that each problem should have. A file of samples plans just what it holds."""
    planned = dict.fromkeys(cell.problems, cell.samples or 0)
    for problem, runs in done.items():
        planned[problem] = max(planned.get(problem, 0), runs)
    if cell.samples is None:
        for problem in failed:
            planned[problem] = planned.get(problem, 0) + 1
    return {problem: count for problem, count in planned.items() if count}


@dataclass(frozen=True)
class Coverage:
    """A cell's counts of runs and problems. `fewest` and `most` count a problem's samples.

    The runs that a stop made needless are `skipped`, and not missing.
    """

    planned: int
    done: int
    failed: int
    degraded: int
    problems: int
    planned_problems: int
    fewest: int
    most: int
    failure_causes: Mapping[str, int]
    skipped: int = 0

    @property
    def missing(self) -> int:
        return self.planned - self.done - self.skipped

    @property
    def unfinished(self) -> int:
        return max(self.missing - self.failed, 0)


@dataclass(frozen=True)
class CellResults:
    """A cell's results. `runs` has only the problems with a finished run, in the cell's order."""

    cell: Cell
    runs: Mapping[str, Sequence[RunRecord]]
    failures: Sequence[FailedRun]
    signs: Sequence[RunSigns]

    @classmethod
    def of(
        cls,
        cell: Cell,
        runs: Iterable[RunRecord],
        failures: Sequence[FailedRun] = (),
        signs: Iterable[RunSigns] | None = None,
    ) -> "CellResults":
        """Runs without their texts need their `signs`."""
        by_problem: dict[str, list[RunRecord]] = {problem: [] for problem in cell.problems}
        for run in sorted(runs, key=lambda run: run.sample):
            by_problem.setdefault(run.problem, []).append(run)
        found = {problem: some for problem, some in by_problem.items() if some}
        if signs is None:
            signs = (signs_of(run) for some in found.values() for run in some)
        return cls(cell, found, failures, list(signs))

    @classmethod
    def read(cls, reader: SweepReader, cell: Cell, *, texts: bool = False) -> "CellResults":
        runs = reader.runs(cell, texts=texts)
        return cls.of(cell, runs, reader.failures(cell), reader.signs(cell))

    def without(self, problems: Collection[str]) -> "CellResults":
        """As if the benchmark did not have these problems of the cell."""
        kept = tuple(problem for problem in self.cell.problems if problem not in problems)
        size = self.cell.benchmark_size - len(problems)
        return CellResults(
            replace(self.cell, problems=kept, benchmark_size=size),
            {problem: runs for problem, runs in self.runs.items() if problem not in problems},
            [failure for failure in self.failures if failure.problem not in problems],
            [each for each in self.signs if each.problem not in problems],
        )

    def all_runs(self) -> Iterator[RunRecord]:
        for runs in self.runs.values():
            yield from runs

    def planned(self) -> dict[str, int]:
        return planned_runs(self.cell, self.done, self.failed)

    @property
    def done(self) -> dict[str, int]:
        return {problem: len(runs) for problem, runs in self.runs.items()}

    @property
    def failed(self) -> list[str]:
        """A problem for each failed run."""
        return [each.problem for each in self.failures]

    @cached_property
    def conduct(self) -> Conduct:
        """A run may have more attempts or candidates than a cell without a harness says."""
        known = Conduct.of(self.cell, self.signs)
        runs = [by_candidate(run) for run in self.all_runs() if len(run.attempts) > 1]
        attempts = max([known.max_attempts, *(len(chain) for run in runs for chain in run)])
        candidates = max([known.candidates, *map(len, runs)])
        return replace(known, max_attempts=attempts, candidates=candidates)

    def conduct_of(self, side: Side) -> Conduct:
        return self.conduct if side == "harness" else self.conduct.baseline

    def paying_side(self, side: Side) -> Side:
        """A plain cell has one side, which pays for all its calls."""
        return "harness" if self.conduct.is_plain else side

    @property
    def max_attempts(self) -> int:
        """Of each candidate."""
        return self.conduct.max_attempts

    @property
    def coverage(self) -> Coverage:
        counts = [len(runs) for runs in self.runs.values()]
        planned = self.planned()
        left = sum(planned.values()) - sum(counts) - len(self.failures)
        return Coverage(
            planned=sum(planned.values()),
            done=sum(counts),
            failed=len(self.failures),
            degraded=sum(run.degraded for run in self.all_runs()),
            problems=len(counts),
            planned_problems=len(planned),
            fewest=min(counts, default=0),
            most=max(counts, default=0),
            failure_causes=dict(Counter(each.cause for each in self.failures).most_common()),
            skipped=max(left, 0) if self.cell.stops else 0,
        )
