"""The replies that several runs need, so that one of them pays and the others borrow.

Cells with one model and benchmark share each candidate's first generation, and all their samples
share the calls made once a problem. Cells that differ only in how they select also share repairs.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import JsonValue

from evalmill.loop import keys
from evalmill.loop.journal import Entry
from evalmill.settings import mentions
from evalmill.sweepfile.records import Cell, RunId
from evalmill.sweepfile.run_journal import journal_of
from evalmill.sweepfile.writer import SweepWriter

_WHOLE_LOOP = "loop"


class Need(NamedTuple):
    """What a run needs and other `cells` may have: the entries at or below `key`."""

    cells: tuple[int, ...]
    problem: str
    sample: int | None
    key: str
    candidate: int = 0

    def is_met_by(self, entry: Entry) -> bool:
        return entry.key == self.key or (self.sample is None and entry.key.startswith(self.key))


class Sharing:
    def __init__(self, writer: SweepWriter, cells: Sequence[Cell]) -> None:
        self._writer, self._cells = writer, {cell.id: cell for cell in cells}
        # Those with the most candidates first, since one of them can lend all that the others can.
        ordered = sorted(cells, key=lambda cell: -_candidates(cell))
        self._family = _grouped(ordered, [_asks(cell) for cell in ordered])
        self._twins = _grouped(ordered, [_loop(cell) for cell in ordered])

    def needs(self, run: RunId) -> list[Need]:
        cell, family, twins = self._cells[run.cell], self._family[run.cell], self._twins[run.cell]
        found = [Need(family, run.problem, None, f"{keys.ONCE}{name}/") for name in cell.once]
        for candidate in range(1, _candidates(cell) + 1):
            if len(family) > 1:
                found.append(Need(family, *run[1:], keys.first_generation(candidate), candidate))
            if len(twins) > 1:
                found.append(Need(twins, *run[1:], _WHOLE_LOOP, candidate))
        return found

    def borrow(self, run: RunId, own: Sequence[Entry]) -> tuple[list[Entry], list[Need]]:
        """Its journal, with what the file has from other runs, and what it must make itself."""
        entries, lacking = {entry.key: entry for entry in own}, []
        lenders = _Lenders(self._writer, run)
        for need in self.needs(run):
            if any(map(need.is_met_by, own)):
                continue
            if not (lent := lenders.lend(need)):
                lacking.append(need)
            for entry in lent:
                entries.setdefault(entry.key, replace(entry, borrowed=True))
        return list(entries.values()), lacking


class _Lenders:
    """The other runs of one run's problem. Each is read once."""

    def __init__(self, writer: SweepWriter, run: RunId) -> None:
        self._writer, self._run = writer, run
        self._journals: dict[RunId, list[Entry]] = {}
        self._finished: dict[tuple[int, ...], list[RunId]] = {}

    def lend(self, need: Need) -> list[Entry]:
        if need.sample is None:
            holders = self._writer.holders(need.cells, need.problem, need.key)
            return [e for run in holders for e in self._journal(run) if need.is_met_by(e)]
        if need.cells not in self._finished:
            self._finished[need.cells] = self._writer.finished(need.cells, *self._run[1:])
        if need.key == _WHOLE_LOOP:
            for run in self._finished[need.cells][:1]:
                journal = self._journal(run)
                if own := [each for each in journal if _candidate_of(each) == need.candidate]:
                    return [*own, *_marks(journal, "Generate"), *_marks(journal, "Repair")]
            return []
        for run in self._having(need):
            journal = self._journal(run)
            if any(map(need.is_met_by, journal)):
                below = (e for e in journal if f"{e.key}/".startswith(f"{need.key}/"))
                return [*below, *_marks(journal, "Generate")]
        return []

    def _having(self, need: Need) -> Iterator[RunId]:
        yield from self._finished[need.cells][:1]
        yield from self._writer.checkpointed(need.cells, *self._run[1:], need.key)

    def _journal(self, run: RunId) -> list[Entry]:
        if run not in self._journals:
            result = self._writer.result(run)
            self._journals[run] = journal_of(result) if result else self._writer.entries(run)
        return self._journals[run]


def _candidate_of(entry: Entry) -> int | None:
    place = keys.place_of(entry.key)
    return place.candidate if place and place.node not in ("Prepare", "Select") else None


def _marks(journal: Sequence[Entry], node: str) -> list[Entry]:
    """An agent that does not run again cannot say again that it used the tests."""
    return [entry for entry in journal if entry.key.startswith(f"{keys.STEERED}{node}:")]


def _candidates(cell: Cell) -> int:
    return cell.harness.candidates if cell.harness else 1


def _asks(cell: Cell) -> Hashable:
    assert cell.model is not None
    # An agent may run code, and then what it writes depends on how that is graded.
    tested = None if cell.model.agent is None else (cell.environment, cell.grading)
    return cell.benchmark, cell.benchmark_digest, cell.model.model_dump_json(), tested


def _loop(cell: Cell) -> Hashable:
    """All that decides a candidate's repairs."""
    assert cell.harness is not None
    if cell.harness.max_attempts == 1:
        return cell.id
    loop = cell.harness.model_dump_json(exclude={"candidates", "select"})
    parts: JsonValue = [*cell.harness.validators, cell.harness.repair]
    helpers = [m.model_dump_json() for k, m in sorted(cell.helpers.items()) if mentions(parts, {k})]
    return _asks(cell), cell.environment, cell.grading, loop, *helpers


def _grouped(cells: Sequence[Cell], marks: Sequence[Hashable]) -> dict[int, tuple[int, ...]]:
    groups = defaultdict[Hashable, list[int]](list)
    for cell, mark in zip(cells, marks, strict=True):
        groups[mark].append(cell.id)
    return {cell: group for group in map(tuple, groups.values()) for cell in group}
