"""Asking an endpoint for one reply: within its limits, through its faults and outages."""

import asyncio
import logging
import math
from dataclasses import dataclass, field, replace

from evalmill.errors import ContextOverflow
from evalmill.model.faults import QuotaSpent, RequestRefused, TransportFault, backoff_seconds
from evalmill.model.room import with_less_room
from evalmill.reply import Reply
from evalmill_scheduler.protocol.messages import Charge, EndpointNews, Route
from evalmill_workers.endpoints.clock import clock
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.outcomes import Outcomes
from evalmill_workers.endpoints.replica import Replica
from evalmill_workers.endpoints.replicas import Replicas, Tried, is_about_the_replica
from evalmill_workers.link.heartbeats import Heartbeats
from evalmill_workers.link.outbox import Outbox
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import ANSWERED_BY, HeldRun

log = logging.getLogger(__name__)

# The same seed gives about the same reply, so one that was too long will mostly be so again.
_MOST_TIMEOUTS = 3
_MOST_REFUSALS = 2


@dataclass
class _Request:
    """`retries` counts each time that it was sent again, and `charged` those that use one up."""

    run: HeldRun
    route: Route
    prompt: str
    seed: int
    retries: int
    timeouts: int
    charged: int
    # As of when this worker took the run.
    earlier: Charge
    tried: Tried = field(default_factory=Tried)
    first_fault: float = math.inf
    # The endpoint's, when it was last sent, and its answers at this request's last fault.
    outcomes: Outcomes = field(default_factory=Outcomes)
    answers: float = math.inf
    sent: float = 0.0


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
        self._outcomes = Outcomes()
        self._pausing, self._latest_fault = 0, ""

    def news(self) -> EndpointNews:
        return EndpointNews(
            in_flight=self.limiter.held - len(self._leaving),
            waiting=self.limiter.wanted,
            pausing=self._pausing,
            uncounted=len(self._leaving),
            limit=self.limiter.limit,
            fault=self._latest_fault,
            replicas=self.replicas.troubles,
            unusable=self.replicas.unusable if self.replicas.is_lost else "",
        )

    async def ask(
        self, run: HeldRun, route: Route, prompt: str, seed: int, repairs: bool = False
    ) -> Reply:
        """A repair that overflows is asked again, with the room that is left."""
        charge = run.charges.get(seed, Charge(seed))
        retries = max(charge.retries, run.put_off.get(seed, 0))
        request = _Request(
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

    async def _with_retries(self, request: _Request, repairs: bool) -> Reply:
        began, pause, wanted = clock(), 0.0, request.route.settings.max_tokens
        while True:
            with request.run.waiting():
                await self._pause(pause)
                replica, pause = await self._take_turn(request), 0.0
            was_out = replica.standing.out
            try:
                reply = await self._send(request, replica)
            except TransportFault as fault:
                if not self._may_retry(request, replica, fault, was_out):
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
                self._note_refusal(request, replica, refusal, was_out)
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

    def _may_retry(
        self, request: _Request, replica: Replica, fault: TransportFault, was_out: bool
    ) -> bool:
        """Tell the replica and the limiter of the fault, and charge it to whoever caused it."""
        seconds, timed_out = clock() - request.sent, fault.cause == "timeout"
        # Until another worker has tried it, the faults may be this one's own.
        came_back = request.earlier.worker == self.limiter.worker
        excused = was_out and came_back and self.replicas.all_out_only_here
        has_others = self.replicas.can_do_without(replica, request.route, request.tried)
        spared = excused or (was_out and has_others)
        crowded = False
        if timed_out:
            self._outcomes = self._outcomes.with_timeout()
            meanwhile = self._outcomes.since(request.outcomes)
            crowded = meanwhile.show_crowding(seconds)
            if not (excused or (request.timeouts and crowded and meanwhile.answers)):
                request.timeouts += 1
            # At a sweep's end only the slow requests are left, and they are no crowd.
            crowded &= bool(meanwhile.answers) or request.seed not in request.run.put_off
        elif fault.cause == "rate_limited" or fault.status == 503:
            replica.pushed_back = clock()
            crowded = self.replicas.is_crowded()
        if crowded and not spared:
            self.limiter.pushed_back(seconds)
        if fault.cause != "withheld" and not (crowded and fault.cause == "rate_limited"):
            self._blame(replica, fault, lasting=False)
        self._latest_fault = str(fault)
        free = spared or (crowded and not timed_out and self._others_get_through(request))
        if not free and request.charged >= self.endpoint.retries:
            return False
        request.charged += not free
        request.tried.faults[replica] += 1
        if request.timeouts >= _MOST_TIMEOUTS:
            return False
        request.run.charges[request.seed] = replace(
            request.run.charges.get(request.seed, request.earlier),
            retries=request.charged,
            timeouts=request.timeouts,
            worker=self.limiter.worker,
        )
        self._note_retry(request, fault)
        if timed_out and not crowded and request.seed not in request.run.put_off:
            request.run.go_last(request.seed, request.retries)
        return True

    def _note_refusal(
        self, request: _Request, replica: Replica, refusal: RequestRefused, was_out: bool
    ) -> None:
        """A request that working replicas refuse again and again is at fault itself."""
        worked = replica.standing.has_answered and not was_out
        if worked and request.earlier.refusals >= _MOST_REFUSALS:
            replica.doubt()
            return
        if worked:
            charge = request.run.charges.get(request.seed, request.earlier)
            request.run.charges[request.seed] = replace(
                charge, refusals=request.earlier.refusals + 1
            )
        self._blame(replica, refusal, lasting=is_about_the_replica(refusal))

    def _others_get_through(self, request: _Request) -> bool:
        """Then being turned away is only a wait for a turn, though not for ever."""
        answered, request.answers = self._outcomes.answers > request.answers, self._outcomes.answers
        request.first_fault = min(request.first_fault, clock())
        in_time = clock() - request.first_fault < self.endpoint.outage_seconds
        return in_time and (answered or self.limiter.in_flight > 1)

    def _blame(self, replica: Replica, fault: Exception, *, lasting: bool) -> None:
        replica.standing.failed(str(fault), lasting=lasting)
        if getattr(fault, "cause", "") != "rate_limited":
            replica.doubt()
        self.replicas.note_health()

    async def _take_turn(self, request: _Request) -> Replica:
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

    async def _send(self, request: _Request, replica: Replica) -> Reply:
        route, request.sent, request.outcomes = request.route, clock(), self._outcomes
        try:
            with request.run.sending(), replica.asked() as begun:
                given = (route.settings, request.prompt, request.seed, route.terms)
                reply = await replica.server.ask(*given, begun)
        except BaseException:
            self.limiter.leave()
            raise
        self._outcomes = self._outcomes.with_answer(clock() - request.sent)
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

    def _note_retry(self, request: _Request, fault: TransportFault) -> None:
        run, request.retries = request.run, request.retries + 1
        run.retries.append(fault.cause)
        self._metrics.transport_retries.labels(request.route.settings.name, fault.cause).inc()
        about = {"sweep": run.ticket.sweep, "run": run.ticket.run, "cause": fault.cause}
        log.info("asking again: %s", fault, extra=about)
