"""Following a sweep's [stop] table: which cells may end, and how far ahead their runs may go.

All of it is worked out from the file's runs, in shuffled order. So it does not matter in which
order they ended, and a restart, a rerun or a changed sweep needs only a new `Stopper`.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis.doubts import rules_of, sets_aside
from evalmill.analysis.labels import row_of
from evalmill.analysis.results import answer
from evalmill.statistics.sequence import DifferenceSequence
from evalmill.sweepfile import rows
from evalmill.sweepfile.encoding import Codec
from evalmill.sweepfile.records import Cell, RunId, RunRecord, Stop, SweepInfo, cell_key, shuffled
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.spec.earlier import EarlierCell
from evalmill_scheduler.spec.sweep import StopRule

_RULE = Codec[StopRule](StopRule)


def default_ahead(problems: int) -> int:
    """A stop wastes the runs ahead of it, and too few would leave the server idle."""
    return max(32, problems // 20)


def problems_ahead(sequence: DifferenceSequence, least: int) -> int:
    """More while no stop is in sight: halfway to the forecast, but at most as many as so far."""
    halfway = (sequence.forecast - sequence.problems) / 2
    return int(min(max(halfway, least), sequence.problems + least))


def put_rule(writer: SweepWriter, rule: StopRule | None) -> None:
    rows.put_meta(writer.db, "stop", _RULE.dump(rule) if rule else "")


def get_rule(writer: SweepWriter) -> StopRule | None:
    text = rows.get_meta(writer.db, "stop")
    return _RULE.load(text) if text else None


@dataclass(slots=True)
class _Runs:
    """A problem's runs in one cell. Those that are `lost` will never have a result."""

    planned: int
    solved: int = 0
    done: int = 0
    lost: int = 0
    set_aside: bool = False

    @property
    def ended(self) -> bool:
        return self.done + self.lost >= self.planned

    @property
    def least(self) -> float:
        return self.solved / self.planned

    @property
    def most(self) -> float:
        return (self.solved + self.lost) / self.planned


@dataclass(frozen=True)
class _Side:
    label: str
    key: str
    runs: Mapping[str, _Runs]


class _Pair:
    """A cell and its reference, on the prefix of the shuffled order that both have finished."""

    def __init__(self, own: _Side, other: _Side, order: Sequence[str], rule: StopRule) -> None:
        self.own, self.other, self._order, self._rule = own, other, order, rule
        self._sequence = DifferenceSequence(rule.alpha / len(rule.pairs), rule.margin)
        self._ahead = rule.ahead or default_ahead(len(order))
        self._place, self._seen = 0, list[float]()
        # The place in the order before which runs may go out.
        self.reach = self._ahead
        self.stop: Stop | None = None

    def advance(self, seed: int) -> None:
        began = self._place
        while self.stop is None and self._place < len(self._order):
            problem = self._order[self._place]
            own, other = self.own.runs[problem], self.other.runs.get(problem)
            if not own.ended or (other and not other.ended):
                break
            self._place += 1
            if other and not (own.set_aside or other.set_aside):
                self._count(own, other, seed)
        if self._place > began:
            self.reach = self._place + problems_ahead(self._sequence, self._ahead)

    def _count(self, own: _Runs, other: _Runs, seed: int) -> None:
        sequence, rule = self._sequence, self._rule
        sequence.add(own.least - other.most, own.most - other.least)
        if own.done and other.done:
            self._seen.append(own.solved / own.done - other.solved / other.done)
        if verdict := sequence.decision:
            low, high = sequence.interval()
            # Finished runs alone make the mean, so with failed ones it could lie outside.
            mean = min(max(math.fsum(self._seen) / max(len(self._seen), 1), low), high)
            self.stop = Stop(
                verdict=verdict,
                against=self.other.label,
                against_key=self.other.key,
                mean=mean,
                low=low,
                high=high,
                problems=sequence.problems,
                margin=rule.margin,
                alpha=rule.alpha,
                comparisons=len(rule.pairs),
                seed=seed,
            )


class Stopper:
    """Without a [stop] table it keeps nothing, holds no run and ends no cell."""

    def __init__(self, writer: SweepWriter, cells: Sequence[Cell], info: SweepInfo) -> None:
        self.rule, self._seed = get_rule(writer), info.seed
        self._runs: dict[int, dict[str, _Runs]] = {}
        self._places: dict[int, dict[str, int]] = {}
        self._pairs: defaultdict[int, list[_Pair]] = defaultdict(list)
        self._fair = {cell.id for cell in cells if sets_aside(rules_of(cell, info))}
        if rule := self.rule:
            self._read(writer, cells)
            self._pair_up(rule, cells, info)

    def _read(self, writer: SweepWriter, cells: Sequence[Cell]) -> None:
        samples = max(cell.samples or 0 for cell in cells)
        for cell in cells:
            runs = self._runs[cell.id] = {problem: _Runs(samples) for problem in cell.problems}
            aside = writer.problems_in_doubt(cell.id, samples) if cell.id in self._fair else set()
            for problem, done, _, solved in writer.done_by_problem(cell.id, samples):
                if problem in runs:
                    runs[problem] = _Runs(samples, solved, done, 0, problem in aside)
        for its, problem, _, failed, _ in writer.failed_by_problem(samples):
            if problem in self._runs.get(its, ()):
                self._runs[its][problem].lost += failed

    def _pair_up(self, rule: StopRule, cells: Sequence[Cell], info: SweepInfo) -> None:
        sides = [_Side(row_of(cell), cell_key(info, cell), self._runs[cell.id]) for cell in cells]
        labels = {side.label for side in sides}
        references = [_earlier_side(each, labels) for each in rule.earlier] or sides
        orders: dict[tuple[str, tuple[str, ...]], tuple[list[str], dict[str, int]]] = {}
        for own, other in rule.pairs:
            if sides[own].key == references[other].key:
                # The earlier file is this very sweep's.
                continue
            if (which := (cells[own].benchmark, cells[own].problems)) not in orders:
                order = shuffled(info.seed, *which)
                orders[which] = order, {problem: place for place, problem in enumerate(order)}
            order, places = orders[which]
            pair = _Pair(sides[own], references[other], order, rule)
            pair.advance(info.seed)
            for cell in [cells[own]] if rule.earlier else [cells[own], cells[other]]:
                self._pairs[cell.id].append(pair)
                self._places[cell.id] = places

    def add(self, run: RunId, record: RunRecord | None) -> None:
        """A run that has ended. One that failed has no `record`."""
        if (runs := self._runs.get(run.cell, {}).get(run.problem)) is None:
            return
        if record is None:
            runs.lost += 1
        else:
            runs.done += 1
            runs.solved += answer(record, "harness").grade.plus
            runs.set_aside |= run.cell in self._fair and any(a.grade.doubt for a in record.attempts)
        for pair in self._pairs.get(run.cell, ()) if runs.ended else ():
            pair.advance(self._seed)

    def holds(self, cell: int, problem: str) -> bool:
        """Whether it lies so far ahead that a stop may well make it needless."""
        reaches = [pair.reach for pair in self._pairs.get(cell, ()) if pair.stop is None]
        return bool(reaches) and self._places[cell][problem] >= max(reaches)

    def decided(self) -> dict[int, tuple[Stop, ...]]:
        """The cells that no comparison needs any more."""
        return {
            cell: tuple(
                stop
                if pair.own.runs is self._runs[cell]
                else stop.mirrored(pair.own.label, pair.own.key)
                for pair in pairs
                if (stop := pair.stop)
            )
            for cell, pairs in self._pairs.items()
            if all(pair.stop for pair in pairs)
        }


def _earlier_side(cell: EarlierCell, labels: set[str]) -> _Side:
    runs = {
        problem: _Runs(its.planned, its.solved, its.done, its.planned - its.done, its.set_aside)
        for problem, its in cell.problems.items()
    }
    return _Side(f"{cell.file}:{cell.row}" if cell.row in labels else cell.row, cell.key, runs)
