"""Turning a sweep's waiting runs into tickets, and holding back those that must not go yet."""

import time
from collections.abc import Mapping, Sequence

from evalmill.hashing import derive_seed
from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.sweepfile.records import Cell, RunId, SweepInfo, sandbox_key
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_scheduler.dispatch.leases import Dispatch
from evalmill_scheduler.protocol.messages import Route, Ticket

# A run that kills its worker takes hundreds with it. It is found by halves, roughly: runs that
# lost two workers go out in small groups, and those that lost three go out one at a time.
SUSPECT_AFTER, ALONE_AFTER = 2, 3
_SUSPECTS_AT_ONCE = 16


class TicketIssuer:
    """The maker of a sweep's tickets, which knows the runs that wait for others."""

    def __init__(
        self, writer: SweepWriter, cells: Sequence[Cell], routes: Mapping[int, dict[str, Route]]
    ) -> None:
        self._writer, self._routes = writer, routes
        self._cells = {cell.id: cell for cell in cells}
        families: dict[tuple[str, ...], list[int]] = {}
        self._family: dict[int, list[int]] = {}
        for cell in cells:
            assert cell.model is not None
            asks = (cell.benchmark, cell.benchmark_digest, cell.model.model_dump_json())
            self._family[cell.id] = families.setdefault(asks, [])
            self._family[cell.id].append(cell.id)
        # The runs that wait for another cell's first generation, under the dispatch making it.
        self._followers: dict[Dispatch, list[tuple[Lane, RunId]]] = {}
        self._leaders: dict[RunId, Dispatch] = {}
        self._suspects: set[Dispatch] = set()
        self._held_back: list[tuple[Lane, RunId]] = []

    def adopt(self, lane: Lane, run: RunId, token: int, losses: int) -> Dispatch:
        """Take charge of a dispatch that an earlier scheduler made."""
        dispatch = Dispatch(lane, run, token, losses, self._writer.problem_digest(run))
        dispatch.answered = self._first_generation(run) is not None
        self._track(dispatch, leads=not dispatch.answered)
        return dispatch

    def issue(
        self, lane: Lane, run: RunId, info: SweepInfo, *, budgeted: bool
    ) -> tuple[Dispatch, Ticket] | None:
        """Within a transaction. None if the run is not waiting, or is held back for now."""
        entries, leads = self._writer.entries(run), False
        if len(self._family[run.cell]) > 1 and all(e.key != FIRST_GENERATION for e in entries):
            if shared := self._first_generation(run):
                entries.append(shared)
            elif leader := self._leaders.get(self._sample(run)):
                self._followers[leader].append((lane, run))
                return None
            else:
                leads = True
        if (issued := self._writer.dispatch(run)) is None:
            return None
        token, losses = issued
        if not self._has_room_for(losses):
            self._writer.release(run, token)
            self._held_back.append((lane, run))
            return None
        dispatch = Dispatch(lane, run, token, losses, self._writer.problem_digest(run))
        self._track(dispatch, leads=leads)
        cell = self._cells[run.cell]
        assert cell.harness is not None
        return dispatch, Ticket(
            id=dispatch.id,
            sweep=lane.sweep,
            run=str(run),
            token=token,
            issued=time.time(),
            problem=dispatch.problem,
            sample=run.sample,
            seed=derive_seed(info.seed, run.problem, run.sample),
            routes=self._routes[run.cell],
            harness=cell.harness,
            grading=cell.grading or info.grading,
            environment=cell.environment,
            fingerprint=info.versions[sandbox_key(cell.environment)],
            earlier=self._writer.longest_result(run),
            entries=tuple(entries),
            alone=losses >= ALONE_AFTER,
            budgeted=budgeted,
            put_off=lane.put_off.get(run, ()),
            charges=lane.charges.get(run, ()),
            problem_seed=derive_seed(info.seed, run.problem),
        )

    def generated(self, dispatch: Dispatch) -> None:
        """Its first generation is recorded, or will not be: its followers may go."""
        if (followers := self._followers.pop(dispatch, None)) is not None:
            del self._leaders[self._sample(dispatch.run)]
            _offer_again(followers)

    def ended(self, dispatch: Dispatch) -> None:
        self.generated(dispatch)
        if dispatch in self._suspects:
            self._suspects.remove(dispatch)
            _offer_again(self._held_back)
            self._held_back = []

    def _track(self, dispatch: Dispatch, *, leads: bool) -> None:
        if leads and self._leaders.setdefault(self._sample(dispatch.run), dispatch) is dispatch:
            self._followers[dispatch] = []
        if dispatch.losses >= SUSPECT_AFTER:
            self._suspects.add(dispatch)

    def _has_room_for(self, losses: int) -> bool:
        if losses >= ALONE_AFTER:
            return all(each.losses < ALONE_AFTER for each in self._suspects)
        return losses < SUSPECT_AFTER or len(self._suspects) < _SUSPECTS_AT_ONCE

    def _first_generation(self, run: RunId) -> Entry | None:
        return self._writer.first_generation(self._family[run.cell], run.problem, run.sample)

    def _sample(self, run: RunId) -> RunId:
        return run._replace(cell=self._family[run.cell][0])


def _offer_again(runs: list[tuple[Lane, RunId]]) -> None:
    for lane, run in runs:
        lane.again.append(run)
