"""One sweep in the scheduler's hands. Its file changes first, and memory only once that held."""

import logging
import math
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalmill.errors import EvalmillError, InputError
from evalmill.loop.journal import FIRST_GENERATION
from evalmill.settings import SweepBudget
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Cell, SweepState
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.lanes import Lane, runs_in_order
from evalmill_scheduler.dispatch.leases import Dispatch, Leases
from evalmill_scheduler.dispatch.pace import Pace
from evalmill_scheduler.dispatch.progress import Progress
from evalmill_scheduler.dispatch.recording import DispatchEvent, write
from evalmill_scheduler.dispatch.tickets import TicketIssuer
from evalmill_scheduler.dispatch.totals import WHOLE_SWEEP, Totals
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.messages import (
    Checkpointed,
    Failed,
    Finished,
    Released,
    Route,
    StartedAlone,
    Ticket,
)

log = logging.getLogger(__name__)


class WrongState(EvalmillError):
    """The sweep's state does not allow that."""


class LiveSweep:
    """The caller holds the lock that makes this the file's only writer."""

    def __init__(self, sweep_id: str, path: Path, endpoints: Endpoints, leases: Leases) -> None:
        self.id, self.writer, self._leases = sweep_id, SweepWriter(path), leases
        if (plan := self.writer.plan()) is None:
            self.writer.rest()
            raise InputError(f"{path} holds graded samples, and has no runs to make.")
        self.plan, self.info = plan, rows.get_info(self.writer.db)
        self.cells = rows.get_cells(self.writer.db)
        self.totals = Totals(self.writer.totals())
        self.run_pace, self.token_pace = Pace(enough=8), Pace(enough=0)
        self.changed = -math.inf
        self.dispatches: set[Dispatch] = set()
        # Why its models cannot be reached, if the operator has removed an endpoint since.
        self.unroutable = ""
        routes = {cell.id: self._routes(cell, endpoints) for cell in self.cells}
        by_endpoint: dict[str, list[Cell]] = {}
        for cell in self.cells:
            by_endpoint.setdefault(routes[cell.id][""].endpoint, []).append(cell)
        self.lanes = [Lane(sweep_id, name, cells) for name, cells in by_endpoint.items()]
        self.endpoints = {route.endpoint for its in routes.values() for route in its.values()}
        self._issuer = TicketIssuer(self.writer, self.cells, routes)
        self._recount()
        lanes = {cell.id: lane for lane in self.lanes for cell in lane.cells}
        for run, token, losses in self.writer.dispatched():
            self._begin(self._issuer.adopt(lanes[run.cell], run, token, losses))
        self.rest_if_idle()

    def _routes(self, cell: Cell, endpoints: Endpoints) -> dict[str, Route]:
        assert cell.model is not None
        routes = {}
        for label, server in self.plan.servers[cell.id].items():
            try:
                name = endpoints.find(server.ref).name
            except InputError as error:
                name, self.unroutable = "", str(error)
            routes[label] = Route(cell.helpers.get(label, cell.model), name, server.served)
        return routes

    @property
    def running(self) -> bool:
        return self.info.state == "running"

    @contextmanager
    def on_its_own(self) -> Iterator[None]:
        """A full disk is every sweep's trouble. Any other fault of this file pauses only this."""
        try:
            yield
        except sqlite3.OperationalError:
            raise
        except (sqlite3.Error, ValueError, OverflowError, InputError) as error:
            log.exception("a sweep's file cannot be used", extra={"sweep": self.id})
            reason = f"damaged: Its file cannot be used: {str(error).splitlines()[0]}"
            self.info = replace(self.info, state="paused", state_reason=reason)
            for dispatch in list(self.dispatches):
                self._end(dispatch)

    def issue(self, lane: Lane, count: int) -> list[tuple[Dispatch, Ticket]]:
        issued: list[tuple[Dispatch, Ticket]] = []
        budgeted = self.plan.budget != SweepBudget()
        try:
            with self.writer.transaction():
                while len(issued) < count and (run := lane.take()):
                    if pair := self._issuer.issue(lane, run, self.info, budgeted=budgeted):
                        issued.append(pair)
                self.writer.save_token()
        except BaseException:
            for dispatch, _ in issued:
                self._issuer.ended(dispatch)
            self._restart(lane)
            raise
        for dispatch, _ in issued:
            self._begin(dispatch)
        return issued

    def record(self, events: Sequence[DispatchEvent]) -> None:
        gained = Totals()
        with self.writer.transaction():
            written = [pair for pair in events if write(self.writer, gained, *pair)]
            self.writer.add_totals(gained.amounts)
        self.totals.merge(gained.amounts)
        for pair in written:
            self._remember(pair)
        for _, event in written:
            if isinstance(event, Released) and event.model_changed and self.running:
                self.set_state("paused", f"model_changed: {event.model_changed}")
        self.settle()

    def _remember(self, event_of_dispatch: DispatchEvent) -> None:
        dispatch, event = event_of_dispatch
        run = dispatch.run
        match event:
            case StartedAlone():
                dispatch.started_alone = True
            case Checkpointed():
                if event.entry.key == FIRST_GENERATION:
                    self._issuer.generated(dispatch)
            case Finished():
                self.progress.add_run(run.cell, event.run)
                self._end(dispatch)
            case Failed():
                self.progress.add_failed(run.cell, run.problem, event.cause, 1, event.detail)
                about = {"sweep": self.id, "run": str(run), "cause": event.cause}
                log.warning("a run failed: %s", event.detail, extra=about)
                self._end(dispatch)
            case _:
                dispatch.lane.again.append(run)
                self._end(dispatch)

    def count_seconds(self, seconds: float) -> None:
        amounts = {(WHOLE_SWEEP, "seconds"): seconds}
        with self.writer.transaction():
            self.writer.add_totals(amounts)
        self.totals.merge(amounts)

    def settle(self) -> None:
        """Finish the sweep if no run is left, or pause it if its budget is spent."""
        progress = self.progress
        if progress.done + progress.failed == progress.total:
            if self.info.state in ("running", "paused"):
                self.set_state("finished")
        elif self.running and (reached := self.totals.over(self.plan.budget)):
            self.set_state("paused", f"{reached.cause}: {reached.detail}")

    def grade_with(self, fingerprint: str) -> None:
        """Pin the sandbox. Verdicts of two are never mixed, so another one pauses the sweep."""
        pinned = self.info.versions.get("sandbox")
        if pinned == fingerprint:
            return
        if pinned and (self.dispatches or self.writer.has_finished_runs()):
            self.set_state(
                "paused",
                f"sandbox_changed: The sweep began with the sandbox {pinned}, and the workers "
                f"have {fingerprint}. Give them the sandbox that it began with, or start a new "
                "sweep: `evalmill grade` can grade this one's replies again.",
            )
            return
        info = replace(self.info, versions={**self.info.versions, "sandbox": fingerprint})
        with self.writer.transaction():
            self.writer.discard_verdicts()
            rows.put_info(self.writer.db, info)
        self.info = info

    def set_state(self, state: SweepState, reason: str = "") -> None:
        info = replace(self.info, state=state, state_reason=reason)
        with self.writer.transaction():
            rows.put_info(self.writer.db, info)
        self.info, self.changed = info, time.monotonic()
        log.info("the sweep is %s", f"{state} {reason}".strip(), extra={"sweep": self.id})

    def pause(self) -> None:
        self._refuse_if("cancelled", "finished")
        if self.running:
            self.set_state("paused", "paused: It was paused on request.")

    def cancel(self) -> None:
        self._refuse_if("finished")
        self.set_state("cancelled")

    def resume(self, budget: SweepBudget) -> None:
        self._refuse_if("cancelled", "finished")
        priced = (m.prices for c in self.cells for m in (c.model, *c.helpers.values()) if m)
        if budget.dollars is not None and not all(priced):
            raise InputError("A limit on dollars needs prices, and this sweep's models have none.")
        if reached := self.totals.over(budget):
            raise WrongState(f"The sweep {self.id} stays as it is. {reached.detail}")
        plan = replace(self.plan, budget=budget)
        with self.writer.transaction():
            self.writer.put_plan(plan)
            if not self.dispatches:
                self.writer.release_all()
        self.plan = plan
        if not self.dispatches:
            self._recount()
        self.set_state("running")

    def rerun(self, numbers: Collection[int] = ()) -> int:
        """Let the failed runs of these shards, or of all, go again. Returns how many."""
        self._refuse_if("cancelled")
        shards = self.progress.shards
        if unknown := [number for number in numbers if not 1 <= number <= len(shards)]:
            raise InputError(f"There is no shard {unknown[0]}: they go from 1 to {len(shards)}.")
        info = replace(self.info, state="running") if self.info.state == "finished" else self.info
        before = self.progress.failed
        with self.writer.transaction():
            for shard in shards:
                if not numbers or shard.number in numbers:
                    self.writer.retry(shard.cell.id, shard.problems)
            rows.put_info(self.writer.db, info)
        self.info = info
        self._recount()
        self.settle()
        return before - self.progress.failed

    def rest_if_idle(self) -> None:
        if not self.running and not self.dispatches:
            self.writer.rest()

    def _refuse_if(self, *states: SweepState) -> None:
        if self.info.state in states:
            raise WrongState(f"The sweep {self.id} is {self.info.state}, so nothing was changed.")

    def _recount(self) -> None:
        self.progress = Progress(self.writer, self.cells)
        for lane in self.lanes:
            self._restart(lane)

    def _restart(self, lane: Lane) -> None:
        lane.restart(runs_in_order(self.writer, self.progress, lane.cells, self.info.seed))

    def _begin(self, dispatch: Dispatch) -> None:
        self.dispatches.add(dispatch)
        self._leases.add(dispatch)
        dispatch.lane.in_flight += 1

    def _end(self, dispatch: Dispatch) -> None:
        self.dispatches.remove(dispatch)
        del self._leases.dispatches[dispatch.id]
        dispatch.lane.in_flight -= 1
        self._issuer.ended(dispatch)
