"""The replies that several runs need, so that one of them pays and the others borrow.

Cells with one model and benchmark share each candidate's first generation, and all their samples
share the calls made once a problem. Cells that differ only in how they select also share repairs.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import JsonValue

from evalmill.benchmarks.in_language import language_in
from evalmill.languages import PYTHON
from evalmill.loop import keys
from evalmill.loop.journal import Entry
from evalmill.reply import Usage
from evalmill.settings import mentions
from evalmill.sweepfile.records import Cell, RunId
from evalmill.sweepfile.run_journal import journal_of
from evalmill.sweepfile.writer import SweepWriter

_WHOLE_LOOP = "loop"
# A run's entries by candidate.
_Journal = defaultdict[int, list[Entry]]
_NO_CANDIDATE = 0


class Need(NamedTuple):
    """What a run needs and other `cells` may have: the entries at or below `key`."""

    cells: tuple[int, ...]
    problem: str
    sample: int | None
    key: str
    candidate: int = 0

    def is_met_by(self, entry: Entry) -> bool:
        if self.sample is not None:
            return entry.key == self.key
        if entry.key.startswith(self.key):
            return "/" not in entry.key.removeprefix(self.key)
        # A plugin may ask for some problems only. A run that got further has not asked.
        return not entry.key.startswith((keys.ONCE, keys.STEERED))


class Sharing:
    def __init__(self, writer: SweepWriter, cells: Sequence[Cell]) -> None:
        self._writer, self._cells = writer, {cell.id: cell for cell in cells}
        # Those with the most candidates first, since one of them can lend all that the others can.
        ordered = sorted(cells, key=lambda cell: -_candidates(cell))
        self._family = _grouped(ordered, [_asks(cell) for cell in ordered])
        self._twins = _grouped(ordered, [_loop(cell) for cell in ordered])
        self._askers = {
            (cell.id, name): tuple(c for c in self._family[cell.id] if name in self._cells[c].once)
            for cell in cells
            for name in cell.once
        }

    def needs(self, run: RunId) -> Iterator[Need]:
        """What will be made last comes first, so that a run which waits is seldom woken in vain."""
        cell, family, twins = self._cells[run.cell], self._family[run.cell], self._twins[run.cell]
        for name in cell.once:
            yield Need(self._askers[cell.id, name], run.problem, None, f"{keys.ONCE}{name}/")
        for candidate in range(_candidates(cell), 0, -1):
            if len(twins) > 1:
                yield Need(twins, *run[1:], _WHOLE_LOOP, candidate)
            if len(family) > 1:
                yield Need(family, *run[1:], keys.first_generation(candidate), candidate)

    def borrow(self, run: RunId, own: Sequence[Entry]) -> tuple[list[Entry], list[Need]]:
        """Its journal, with what the file has from other runs, and what it must make itself."""
        entries, lacking = {entry.key: entry for entry in own}, []
        lenders, had = _Lenders(self._writer, run), set(entries)
        for need in self.needs(run):
            if need.key in had:
                continue
            lent, is_all = lenders.lend(need)
            if not is_all:
                lacking.append(need)
            for entry in lent:
                if entry.key not in entries:
                    entries[entry.key] = replace(entry, borrowed=True)
        return list(entries.values()), lacking


class _Lenders:
    """The other runs of one run's problem. Each is read once."""

    def __init__(self, writer: SweepWriter, run: RunId) -> None:
        self._writer, self._run = writer, run
        self._journals: dict[RunId, _Journal] = {}
        self._finished: dict[tuple[int, ...], list[RunId]] = {}
        self._stopped: dict[tuple[int, ...], list[RunId]] = {}

    def lend(self, need: Need) -> tuple[list[Entry], bool]:
        """What they have of it, and whether that is all."""
        if need.sample is None:
            return self._once(need)
        if need.cells not in self._finished:
            self._finished[need.cells] = self._writer.finished(need.cells, *self._run[1:])[:1]
        if need.key == _WHOLE_LOOP:
            return self._loop(need)
        for journal in map(self._journal, self._having(need)):
            if any(map(need.is_met_by, own := journal[need.candidate])):
                below = (e for e in own if f"{e.key}/".startswith(f"{need.key}/"))
                return [*below, *_marks(journal, "Generate")], True
        return [], False

    def _having(self, need: Need) -> Iterator[RunId]:
        yield from self._finished[need.cells]
        yield from self._writer.checkpointed(need.cells, *self._run[1:], need.key)

    def _once(self, need: Need) -> tuple[list[Entry], bool]:
        holders = self._writer.holders(need.cells, need.problem, need.key)
        entries = (entry for run in holders for entry in self._journal(run)[_NO_CANDIDATE])
        lent = [entry for entry in entries if entry.key.startswith(need.key)]
        return lent, bool(lent) or self._writer.is_prepared(need.cells, need.problem)

    def _loop(self, need: Need) -> tuple[list[Entry], bool]:
        for journal in map(self._journal, self._finished[need.cells]):
            if own := journal[need.candidate]:
                return [*own, *_marks(journal, "Generate", "Repair")], True
        # Runs that failed or were handed back. Checks and agents go again, from these replies.
        if need.cells not in self._stopped:
            self._stopped[need.cells] = self._writer.checkpointed(need.cells, *self._run[1:])
        lent = []
        for journal in map(self._journal, self._stopped[need.cells]):
            if own := [e for e in journal[need.candidate] if e.reply and e.inner == Usage()]:
                lent += [*own, *_marks(journal, "Generate", "Repair")]
        return lent, False

    def _journal(self, run: RunId) -> _Journal:
        if run not in self._journals:
            result, self._journals[run] = self._writer.result(run), defaultdict(list)
            for entry in journal_of(result) if result else self._writer.entries(run):
                self._journals[run][_candidate_of(entry)].append(entry)
        return self._journals[run]


def _candidate_of(entry: Entry) -> int:
    place = keys.place_of(entry.key)
    return place.candidate if place and place.node not in ("Prepare", "Select") else _NO_CANDIDATE


def _marks(journal: _Journal, *nodes: str) -> list[Entry]:
    """An agent that does not run again cannot say again that it used the tests."""
    starts = tuple(f"{keys.STEERED}{node}:" for node in nodes)
    return [entry for entry in journal[_NO_CANDIDATE] if entry.key.startswith(starts)]


def _candidates(cell: Cell) -> int:
    return cell.harness.candidates if cell.harness else 1


def _asks(cell: Cell) -> Hashable:
    assert cell.model is not None
    # An agent may run code, and then what it writes depends on how that is graded.
    tested = None if cell.model.agent is None else (cell.environment, cell.grading)
    # In a built language, the rules say where a completion is stopped.
    stopped = cell.model.api == "completions" and language_in(cell.environment) != PYTHON
    rules = cell.grading.rules if stopped and cell.grading else None
    return cell.benchmark, cell.benchmark_digest, cell.model.model_dump_json(), tested, rules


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
