"""Asking an endpoint for one reply: within its limits, through its faults and outages."""

import asyncio
import logging
from collections import Counter
from dataclasses import replace

from evalmill.errors import ContextOverflow
from evalmill.model.faults import RequestRefused, TransportFault, backoff_seconds
from evalmill.model.room import with_less_room
from evalmill.reply import Reply
from evalmill_scheduler.protocol.messages import Route
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.replicas import Replica, Replicas, clock
from evalmill_workers.link.heartbeats import Heartbeats
from evalmill_workers.link.outbox import Outbox
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import ANSWERED_BY, HeldRun

log = logging.getLogger(__name__)


class EndpointClient:
    """The client of one endpoint, shared by all the runs of this worker."""

    def __init__(
        self,
        limiter: Limiter,
        replicas: Replicas,
        heartbeats: Heartbeats,
        outbox: Outbox,
        metrics: WorkerMetrics,
    ) -> None:
        self.endpoint, self.limiter, self.replicas = limiter.endpoint, limiter, replicas
        self._heartbeats, self._outbox, self._metrics = heartbeats, outbox, metrics
        self._leaving: set[asyncio.Task[None]] = set()

    async def ask(
        self, run: HeldRun, route: Route, prompt: str, seed: int, repairs: bool = False
    ) -> Reply:
        """A repair that overflows is asked again, with the room that is left."""
        try:
            reply = await self._with_retries(run, route, prompt, seed, repairs)
        except Exception as fault:
            if not isinstance(fault, ContextOverflow):
                run.note_fault(fault)
            raise
        self._metrics.count_reply(route.settings.name, reply)
        ANSWERED_BY.set(route.settings.name)
        return reply

    async def _with_retries(
        self, run: HeldRun, route: Route, prompt: str, seed: int, repairs: bool
    ) -> Reply:
        began, retries, pause, wanted = clock(), 0, 0.0, route.settings.max_tokens
        faults = Counter[Replica]()
        while True:
            with run.waiting():
                if pause:
                    await asyncio.sleep(pause)
                replica = await self._take_turn(run, route, faults)
            sent = clock()
            try:
                reply = await self._send(run, replica, route, prompt, seed)
            except TransportFault as fault:
                if retries == self.endpoint.retries:
                    raise
                retries += 1
                faults[replica] += 1
                pause = backoff_seconds(retries, fault.retry_after)
                self._note_retry(run, route, fault)
            except ContextOverflow as overflow:
                if not (repairs and (shorter := with_less_room(route.settings, overflow, wanted))):
                    raise
                route, pause = replace(route, settings=shorter), 0.0
            except RequestRefused as refusal:
                if refusal.model_missing:
                    # It may list the model and never answer, so each replica is asked once.
                    faults[replica] = lacks_model = self.endpoint.retries + 1
                    replica.doubt()
                    # Raises if the model has changed, which pauses the sweep and fails nothing.
                    await self.replicas.wait_for(route, faults)
                    if faults[self.replicas.ready(route, faults) or replica] < lacks_model:
                        continue
                raise
            else:
                return replace(reply, transport_retries=retries, waited=sent - began)

    async def _take_turn(self, run: HeldRun, route: Route, faults: Counter[Replica]) -> Replica:
        asked = clock()
        while True:
            await self._heartbeats.confirmed()
            await self.replicas.wait_for(route, faults)
            await self.limiter.enter(run.ticket.sweep, run.ticket.token)
            try:
                if not run.recalled and self.replicas.outage == "":
                    await self.replicas.wait_for(route, faults)
                replica = self.replicas.ready(route, faults)
                if replica and self._heartbeats.in_touch and not run.recalled:
                    self._metrics.model_wait.observe(clock() - asked)
                    return replica
            except BaseException:
                self.limiter.leave()
                raise
            self.limiter.leave()
            if run.recalled:
                await asyncio.Event().wait()

    async def _send(
        self, run: HeldRun, replica: Replica, route: Route, prompt: str, seed: int
    ) -> Reply:
        replica.in_flight += 1
        try:
            with run.sending():
                reply = await replica.server.ask(route.settings, prompt, seed, route.terms)
        except TransportFault as fault:
            if fault.cause in ("rate_limited", "timeout") or fault.status == 503:
                self.limiter.pushbacks += 1
            if fault.cause != "rate_limited":
                replica.doubt()
            raise
        else:
            self.limiter.answers += 1
            return reply
        finally:
            replica.in_flight -= 1
            replica.heard = clock()
            self._leave(run)

    def _leave(self, run: HeldRun) -> None:
        """Under a budget, a reply keeps its place until it is counted: that bounds overshoot."""
        if not run.ticket.budgeted:
            self.limiter.leave()
            return

        async def once_counted() -> None:
            await self._outbox.recorded()
            self.limiter.leave()

        task = asyncio.create_task(once_counted())
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)

    def _note_retry(self, run: HeldRun, route: Route, fault: TransportFault) -> None:
        run.retries.append(fault.cause)
        self._metrics.transport_retries.labels(route.settings.name, fault.cause).inc()
        about = {"sweep": run.ticket.sweep, "run": run.ticket.run, "cause": fault.cause}
        log.info("asking again: %s", fault, extra=about)
