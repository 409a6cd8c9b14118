"""Turning a sweep's waiting runs into tickets, and holding back those that must not go yet."""

import time
from collections.abc import Mapping, Sequence

from evalmill.hashing import derive_seed
from evalmill.loop.journal import Entry
from evalmill.sweepfile.records import Cell, RunId, SweepInfo, sandbox_key
from evalmill.sweepfile.run_journal import journal_of
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_scheduler.dispatch.leases import Dispatch
from evalmill_scheduler.dispatch.sharing import Need, Sharing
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
        self._sharing = Sharing(writer, cells)
        # What each dispatch is making that others can borrow, and the runs that wait for it.
        self._making: dict[Dispatch, list[Need]] = {}
        self._followers: dict[Need, list[tuple[Lane, RunId]]] = {}
        self._suspects: set[Dispatch] = set()
        self._held_back: list[tuple[Lane, RunId]] = []

    def adopt(self, lane: Lane, run: RunId, token: int, losses: int) -> Dispatch:
        """Take charge of a dispatch that an earlier scheduler made."""
        dispatch = Dispatch(lane, run, token, losses, self._writer.problem_digest(run))
        entries, lacking = self._sharing.borrow(run, self._writer.entries(run))
        dispatch.answered = bool(entries or self._writer.finished([run.cell], *run[1:]))
        self._track(dispatch, lacking)
        return dispatch

    def issue(
        self, lane: Lane, run: RunId, info: SweepInfo, *, budgeted: bool
    ) -> tuple[Dispatch, Ticket] | None:
        """Within a transaction. None if the run is not waiting, or is held back for now."""
        for need in self._sharing.needs(run):
            if need in self._followers:
                self._followers[need].append((lane, run))
                return None
        entries, lacking = self._writer.entries(run), list[Need]()
        # A run that is graded again has all its replies.
        if (earlier := self._writer.longest_result(run)) is None:
            entries, lacking = self._sharing.borrow(run, entries)
        elif earlier.attempts[-1].candidate > 1:
            # With the repairs that a flipped verdict cut off, since it may flip back.
            entries[:0] = (e for each in self._writer.superseded(run) for e in journal_of(each))
        if (issued := self._writer.dispatch(run)) is None:
            return None
        token, losses = issued
        if not self._has_room_for(losses):
            self._writer.release(run, token)
            self._held_back.append((lane, run))
            return None
        dispatch = Dispatch(lane, run, token, losses, self._writer.problem_digest(run))
        self._track(dispatch, lacking)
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
            earlier=earlier,
            entries=tuple(entries),
            alone=losses >= ALONE_AFTER,
            budgeted=budgeted,
            put_off=lane.put_off.get(run, ()),
            charges=lane.charges.get(run, ()),
            problem_seed=derive_seed(info.seed, run.problem),
        )

    def recorded(self, dispatch: Dispatch, entry: Entry) -> None:
        """The runs that waited for it may go."""
        making = self._making.get(dispatch, [])
        for need in [need for need in making if need.is_met_by(entry)]:
            making.remove(need)
            _offer_again(self._followers.pop(need))

    def ended(self, dispatch: Dispatch) -> None:
        for need in self._making.pop(dispatch, ()):
            _offer_again(self._followers.pop(need))
        if dispatch in self._suspects:
            self._suspects.remove(dispatch)
            _offer_again(self._held_back)
            self._held_back = []

    def _track(self, dispatch: Dispatch, lacking: Sequence[Need]) -> None:
        if making := [need for need in lacking if need not in self._followers]:
            self._making[dispatch] = making
            self._followers |= {need: [] for need in making}
        if dispatch.losses >= SUSPECT_AFTER:
            self._suspects.add(dispatch)

    def _has_room_for(self, losses: int) -> bool:
        if losses >= ALONE_AFTER:
            return all(each.losses < ALONE_AFTER for each in self._suspects)
        return losses < SUSPECT_AFTER or len(self._suspects) < _SUSPECTS_AT_ONCE


def _offer_again(runs: list[tuple[Lane, RunId]]) -> None:
    for lane, run in runs:
        lane.again.append(run)
