"""Asking an endpoint for one reply: within its limits, through its faults and outages."""

import asyncio
import logging
import time
from dataclasses import replace

from evalmill.errors import ContextOverflow
from evalmill.model.backoff import backoff_seconds
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.reply import Reply
from evalmill_scheduler.messages import Route
from evalmill_workers.contact import Contact
from evalmill_workers.gate import Gate
from evalmill_workers.held_run import ANSWERED_BY, HeldRun
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.outbox import Outbox
from evalmill_workers.replicas import Replica, Replicas

log = logging.getLogger(__name__)


class Asker:
    def __init__(
        self, gate: Gate, contact: Contact, outbox: Outbox, metrics: WorkerMetrics
    ) -> None:
        self.endpoint, self.gate, self.replicas = gate.endpoint, gate, Replicas(gate.endpoint)
        self._contact, self._outbox, self._metrics = contact, outbox, metrics
        self._leaving: set[asyncio.Task[None]] = set()

    async def ask(self, run: HeldRun, route: Route, prompt: str, seed: int) -> Reply:
        try:
            reply = await self._with_retries(run, route, prompt, seed)
        except ContextOverflow:
            raise
        except Exception as fault:
            run.note_fault(fault)
            raise
        self._metrics.count_reply(route.settings.name, reply)
        ANSWERED_BY.set(route.settings.name)
        return reply

    async def _with_retries(self, run: HeldRun, route: Route, prompt: str, seed: int) -> Reply:
        began, retries, pause = time.monotonic(), 0, 0.0
        while True:
            with run.waiting():
                if pause:
                    await asyncio.sleep(pause)
                replica = await self._take_turn(run, route)
            sent = time.monotonic()
            try:
                reply = await self._send(run, replica, route, prompt, seed)
            except TransportFault as fault:
                if retries == self.endpoint.retries:
                    raise
                retries += 1
                pause = backoff_seconds(retries, fault.retry_after)
                self._note_retry(run, route, fault)
            except RequestRefused as refusal:
                if refusal.model_missing:
                    # Raises if the model has changed, which pauses the sweep and fails nothing.
                    replica.doubt()
                    await self.replicas.wait_for(route)
                    if self.replicas.ready(route) is not replica:
                        continue
                raise
            else:
                return replace(reply, transport_retries=retries, waited=sent - began)

    async def _take_turn(self, run: HeldRun, route: Route) -> Replica:
        asked = time.monotonic()
        while True:
            await self._contact.confirmed()
            await self.replicas.wait_for(route)
            await self.gate.enter(run.ticket.sweep, run.ticket.token)
            try:
                if not run.recalled and self.replicas.outage == "":
                    await self.replicas.wait_for(route)
                replica = self.replicas.ready(route)
                if replica and self._contact.in_touch and not run.recalled:
                    self._metrics.model_wait.observe(time.monotonic() - asked)
                    return replica
            except BaseException:
                self.gate.leave()
                raise
            self.gate.leave()
            if run.recalled:
                await asyncio.Event().wait()

    async def _send(
        self, run: HeldRun, replica: Replica, route: Route, prompt: str, seed: int
    ) -> Reply:
        replica.in_flight += 1
        try:
            with run.sending():
                reply = await replica.server.ask(route.settings, prompt, seed)
        except TransportFault as fault:
            if fault.cause in ("rate_limited", "timeout") or fault.status == 503:
                self.gate.note_pushback()
            if fault.cause != "rate_limited":
                replica.doubt()
            raise
        else:
            self.gate.note_answer()
            return reply
        finally:
            replica.in_flight -= 1
            replica.heard = time.monotonic()
            self._leave(run)

    def _leave(self, run: HeldRun) -> None:
        """Under a budget, a reply keeps its place until it is counted: that bounds overshoot."""
        if not run.ticket.budgeted:
            self.gate.leave()
            return

        async def once_counted() -> None:
            await self._outbox.recorded()
            self.gate.leave()

        task = asyncio.create_task(once_counted())
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)

    def _note_retry(self, run: HeldRun, route: Route, fault: TransportFault) -> None:
        run.note_retry(fault.cause)
        self._metrics.transport_retries.labels(route.settings.name, fault.cause).inc()
        about = {"sweep": run.ticket.sweep, "run": run.ticket.run, "cause": fault.cause}
        log.info("asking again: %s", fault, extra=about)
