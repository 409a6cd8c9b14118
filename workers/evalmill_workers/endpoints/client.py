"""Asking an endpoint for one reply: within its limits, through its faults and outages."""

import asyncio
from dataclasses import replace

from evalmill.errors import ContextOverflow
from evalmill.model.faults import (
    NotSent,
    QuotaSpent,
    RequestRefused,
    TransportFault,
    backoff_seconds,
)
from evalmill.model.room import with_less_room
from evalmill.reply import Reply
from evalmill_scheduler.protocol.messages import Charge, EndpointNews, Route
from evalmill_workers.endpoints.blame import Blame, Request
from evalmill_workers.endpoints.clock import clock
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.replica import Replica
from evalmill_workers.endpoints.replicas import Replicas, is_about_the_replica
from evalmill_workers.link.heartbeats import Heartbeats
from evalmill_workers.link.outbox import Outbox
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import ANSWERED_BY, HeldRun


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
        self._blame, self._pausing = Blame(self.endpoint, limiter, replicas, metrics), 0

    def news(self) -> EndpointNews:
        return EndpointNews(
            in_flight=self.limiter.held - len(self._leaving),
            waiting=self.limiter.wanted,
            pausing=self._pausing,
            uncounted=len(self._leaving),
            limit=self.limiter.limit,
            fault=self._blame.latest_fault,
            replicas=self.replicas.troubles,
            unusable=self.replicas.unusable if self.replicas.is_lost else "",
        )

    async def ask(
        self, run: HeldRun, route: Route, prompt: str, seed: int, repairs: bool = False
    ) -> Reply:
        """A repair that overflows is asked again, with the room that is left."""
        charge = run.charges.get(seed, Charge(seed))
        retries = max(charge.retries, run.put_off.get(seed, 0))
        request = Request(
            run, route, prompt, seed, retries, charge.timeouts, charge.retries, charge
        )
        try:
            reply = await self._with_retries(request, repairs)
        except Exception as fault:
            if not isinstance(fault, ContextOverflow):
                run.note_fault(fault)
            raise
        run.charges.pop(seed, None)
        self._metrics.count_reply(route.settings.name, reply)
        ANSWERED_BY.set(route.settings.name)
        return reply

    async def _with_retries(self, request: Request, repairs: bool) -> Reply:
        began, pause, wanted = clock(), 0.0, request.route.settings.max_tokens
        while True:
            with request.run.waiting():
                await self._pause(pause)
                replica, pause = await self._take_turn(request), 0.0
            was_out = replica.standing.out
            try:
                reply = await self._send(request, replica)
            except NotSent:
                continue
            except TransportFault as fault:
                if not self._blame.may_retry(request, replica, fault, was_out):
                    # If a sound replica found fault with the request itself, that is the cause.
                    for refusal in request.tried.refusals.values():
                        if not is_about_the_replica(refusal):
                            raise refusal from fault
                    raise
                pause = backoff_seconds(request.retries, fault.retry_after)
            except ContextOverflow as overflow:
                settings = request.route.settings
                if not (repairs and (shorter := with_less_room(settings, overflow, wanted))):
                    raise
                request.route = replace(request.route, settings=shorter)
            except QuotaSpent:
                raise
            except RequestRefused as refusal:
                # Raised once every replica has refused, unless it turns out that the model changed.
                request.tried.refusals[replica] = refusal
                self._blame.note_refusal(request, replica, refusal, was_out)
            else:
                waited = request.sent - began
                return replace(reply, transport_retries=request.retries, waited=waited)

    async def _pause(self, seconds: float) -> None:
        if seconds:
            self._pausing += 1
            try:
                await asyncio.sleep(seconds)
            finally:
                self._pausing -= 1

    async def _take_turn(self, request: Request) -> Replica:
        run, route, tried, asked = request.run, request.route, request.tried, clock()
        while True:
            await self._heartbeats.confirmed()
            await self.replicas.wait_for(route, tried)
            await self.limiter.enter(run.ticket.sweep, run.ticket.token)
            try:
                if not run.recalled and self.replicas.outage == "":
                    await self.replicas.wait_for(route, tried, briefly=True)
                replica = self.replicas.ready(route, tried)
                if replica and self._heartbeats.in_touch and not run.recalled:
                    self._metrics.model_wait.observe(clock() - asked)
                    return replica
            except BaseException:
                self.limiter.leave()
                raise
            self.limiter.leave()
            if run.recalled:
                await asyncio.Event().wait()

    async def _send(self, request: Request, replica: Replica) -> Reply:
        route, request.sent, request.outcomes = request.route, clock(), self._blame.outcomes
        try:
            with request.run.sending(), replica.asked() as begun:
                given = (route.settings, request.prompt, request.seed, route.terms)
                reply = await replica.server.ask(*given, begun)
        except BaseException:
            self.limiter.leave()
            raise
        self._blame.outcomes = self._blame.outcomes.with_answer(clock() - request.sent)
        self.limiter.answered(clock() - request.sent)
        self._leave(request.run)
        return reply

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
