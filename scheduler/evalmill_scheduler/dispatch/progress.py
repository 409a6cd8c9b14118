"""How far a sweep is and how fast it goes, as running sums: a status costs little at any size."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from evalmill.analysis.results import Side, answer
from evalmill.analysis.stops import stop_sentence
from evalmill.analysis.warnings.rules import warnings_of
from evalmill.analysis.warnings.tally import Tally
from evalmill.statistics import pass_at_k
from evalmill.statistics.estimates import mean_over_problems
from evalmill.sweepfile.records import Cell, RunId, RunRecord, Stop
from evalmill.sweepfile.sign_rows import get_signs
from evalmill.sweepfile.signs import signs_of
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.status import CellStatus, CellWarning, FailureGroup, RunCounts, ShardStatus

SHARDS_IN_A_CELL = 10
_PACE_SECONDS = 60.0


@dataclass(slots=True)
class _Tally:
    """The counts of a problem of which some runs have ended, and some have not."""

    done: int = 0
    failed: int = 0
    baseline: int = 0
    harness: int = 0


@dataclass(slots=True)
class Shard:
    """All the samples of some neighbouring problems of a cell."""

    number: int
    cell: Cell
    problems: tuple[str, ...]
    done: int = 0
    failed: int = 0


class Progress:
    """A sweep's runs by state, cell and shard, and its pass rates and warnings so far."""

    def __init__(self, writer: SweepWriter, cells: Sequence[Cell]) -> None:
        self.samples = max((cell.samples or 0 for cell in cells), default=0)
        self.total = self.samples * sum(len(cell.problems) for cell in cells)
        self.done = self.failed = 0
        self._cells = cells
        # The cells that were ended early, as the file has them.
        self.stops: Mapping[int, tuple[Stop, ...]] = {c.id: c.stops for c in cells if c.stops}
        self.shards: list[Shard] = []
        self._shards_of: dict[int, list[Shard]] = {}
        # Each problem's place in its cell. The cells of one benchmark share a table.
        self._places: dict[int, dict[str, int]] = {}
        tables: dict[tuple[str, ...], dict[str, int]] = {}
        for cell in cells:
            problems, size = cell.problems, math.ceil(len(cell.problems) / SHARDS_IN_A_CELL)
            if problems not in tables:
                tables[problems] = {problem: at for at, problem in enumerate(problems)}
            self._places[cell.id] = tables[problems]
            self._shards_of[cell.id] = [
                Shard(number, cell, problems[start : start + size])
                for number, start in enumerate(range(0, len(problems), size), len(self.shards) + 1)
            ]
            self.shards += self._shards_of[cell.id]
        self._ended = {cell.id: bytearray(len(cell.problems)) for cell in cells}
        self._tallies: defaultdict[tuple[int, str], _Tally] = defaultdict(_Tally)
        # By cell and side: how many problems have each pass@1.
        self._rates: defaultdict[tuple[int, Side], Counter[float]] = defaultdict(Counter)
        self._causes: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._examples: dict[str, str] = {}
        self._signs = {cell.id: Tally(cell, get_signs(writer.db, cell)) for cell in cells}
        for cell in cells:
            for problem, *counts in writer.done_by_problem(cell.id, self.samples):
                self._add_done(cell.id, problem, *counts)
        for failure in writer.failed_by_problem(self.samples):
            self.add_failed(*failure)

    def add_run(self, cell: int, run: RunRecord) -> None:
        first, chosen = answer(run, "baseline"), answer(run, "harness")
        self._add_done(cell, run.problem, 1, first.grade.plus, chosen.grade.plus)
        if self._shard(cell, run.problem):
            self._signs[cell].add(signs_of(run))

    def _add_done(self, cell: int, problem: str, runs: int, baseline: int, harness: int) -> None:
        if (shard := self._shard(cell, problem)) is None:
            return
        tally = self._tallies[cell, problem]
        self._count_rates(cell, tally, -1)
        tally.done += runs
        tally.baseline += baseline
        tally.harness += harness
        self._count_rates(cell, tally, 1)
        shard.done += runs
        self.done += runs
        self._forget_if_ended(cell, problem)

    def _count_rates(self, cell: int, tally: _Tally, change: int) -> None:
        if tally.done:
            self._rates[cell, "baseline"][pass_at_k(tally.done, tally.baseline, 1)] += change
            self._rates[cell, "harness"][pass_at_k(tally.done, tally.harness, 1)] += change

    def _rate(self, cell: int, side: Side) -> float | None:
        """A stopped cell has none: a bare mean would read as its score."""
        rates = self._rates[cell, side] = +self._rates[cell, side]
        return mean_over_problems(rates) if rates and cell not in self.stops else None

    def add_failed(self, cell: int, problem: str, cause: str, runs: int, detail: str) -> None:
        if shard := self._shard(cell, problem):
            self.failed += runs
            shard.failed += runs
            self._tallies[cell, problem].failed += runs
            self._causes[cause][shard.number] += runs
            self._examples.setdefault(cause, detail)
            self._forget_if_ended(cell, problem)

    def _forget_if_ended(self, cell: int, problem: str) -> None:
        tally = self._tallies[cell, problem]
        if tally.done + tally.failed == self.samples:
            del self._tallies[cell, problem]
            self._ended[cell][self._places[cell][problem]] = True

    def _shard(self, cell: int, problem: str) -> Shard | None:
        """None for a problem that the sweep no longer asks for."""
        if (place := self._places.get(cell, {}).get(problem)) is None:
            return None
        shards = self._shards_of[cell]
        return shards[place // len(shards[0].problems)]

    def has_runs_left(self, cell: int, problem: str) -> bool:
        return not (cell in self.stops or self._ended[cell][self._places[cell][problem]])

    def not_ended(self, cell: int) -> int:
        return sum(map(self._not_ended, self._shards_of[cell]))

    def _not_ended(self, shard: Shard) -> int:
        return self.samples * len(shard.problems) - shard.done - shard.failed

    @property
    def needed(self) -> int:
        """The runs that have yet to end."""
        return self.total - self.done - self.failed - sum(map(self.not_ended, self.stops))

    def counts(self, shards: Sequence[Shard], running: Mapping[int, int]) -> RunCounts:
        """`running` has those of the shards' runs, by cell."""
        total = self.samples * sum(len(shard.problems) for shard in shards)
        done, failed = sum(s.done for s in shards), sum(s.failed for s in shards)
        skipped = sum(self._not_ended(shard) for shard in shards if shard.cell.id in self.stops)
        skipped -= sum(runs for cell, runs in running.items() if cell in self.stops)
        out = sum(running.values())
        waiting = total - done - failed - out - skipped
        return RunCounts(
            total=total, done=done, failed=failed, running=out, waiting=waiting, skipped=skipped
        )

    def cell_statuses(self, running: Iterable[RunId]) -> list[CellStatus]:
        busy = Counter(run.cell for run in running)
        return [
            CellStatus(
                label=cell.label,
                model=cell.model.name if cell.model else "",
                runs=self.counts(self._shards_of[cell.id], {cell.id: busy[cell.id]}),
                baseline_pass_rate=self._rate(cell.id, "baseline"),
                harness_pass_rate=self._rate(cell.id, "harness"),
                warnings=[CellWarning(**asdict(w)) for w in warnings_of(self._signs[cell.id])],
                max_attempts=cell.harness.max_attempts if cell.harness else 1,
                candidates=cell.harness.candidates if cell.harness else 1,
                stopped=[stop_sentence(stop) for stop in self.stops.get(cell.id, ())],
            )
            for cell in self._cells
        ]

    def shard_statuses(self, running: Iterable[RunId]) -> list[ShardStatus]:
        its_shards = filter(None, (self._shard(run.cell, run.problem) for run in running))
        busy = Counter(shard.number for shard in its_shards)
        return [
            ShardStatus(
                number=shard.number,
                cell=shard.cell.label,
                first_problem=shard.problems[0],
                last_problem=shard.problems[-1],
                runs=self.counts([shard], {shard.cell.id: busy[shard.number]}),
            )
            for shard in self.shards
        ]

    def failures(self) -> list[FailureGroup]:
        groups = [
            FailureGroup(
                cause=cause, runs=runs.total(), shards=sorted(runs), example=self._examples[cause]
            )
            for cause, runs in self._causes.items()
        ]
        return sorted(groups, key=lambda group: -group.runs)


class Pace:
    """A count's growth over the last minute, or for as long as it takes to see `enough`."""

    def __init__(self, enough: int) -> None:
        self._enough = enough
        self._steps: deque[tuple[float, int]] = deque()
        self._now = 0.0

    def read(self, now: float, value: int | None) -> None:
        """A value of None means that there is nothing to measure: start again."""
        steps, self._now = self._steps, now
        if value is None:
            steps.clear()
            return
        if not steps or value != steps[-1][1]:
            steps.append((now, value))
        old = now - _PACE_SECONDS
        while len(steps) > 1 and steps[1][0] <= old and value - steps[1][1] >= self._enough:
            steps.popleft()

    @property
    def per_second(self) -> float | None:
        if not self._steps:
            return None
        (began, first), (_, last) = self._steps[0], self._steps[-1]
        if self._now <= began or last - first < self._enough:
            return None
        return (last - first) / (self._now - began)
