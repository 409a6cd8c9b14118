"""Whose fault a failed request is: its own, a replica's, this worker's or a crowd's."""

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Any

from evalmill.model.faults import RequestRefused, TransportFault
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import Charge, Route
from evalmill_workers.endpoints.clock import clock
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.outcomes import Outcomes
from evalmill_workers.endpoints.replica import Replica
from evalmill_workers.endpoints.replicas import Replicas, Tried, is_about_the_replica
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

log = logging.getLogger(__name__)

# The same seed gives about the same reply, so one that was too long will mostly be so again.
_MOST_TIMEOUTS = 3
_MOST_REFUSALS = 2


@dataclass
class Request:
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

    def carry(self, **changes: Any) -> None:
        """Change what goes with it if its run is handed back."""
        charges = self.run.charges
        charges[self.seed] = replace(charges.get(self.seed, self.earlier), **changes)


class Blame:
    """One endpoint's faults on this worker, and what follows from each."""

    def __init__(
        self, endpoint: Endpoint, limiter: Limiter, replicas: Replicas, metrics: WorkerMetrics
    ) -> None:
        self._endpoint, self._limiter, self._replicas = endpoint, limiter, replicas
        self._metrics = metrics
        self.outcomes, self.latest_fault = Outcomes(), ""

    def may_retry(
        self, request: Request, replica: Replica, fault: TransportFault, was_out: bool
    ) -> bool:
        """Tell the replica and the limiter of the fault, and charge it to whoever caused it."""
        seconds, timed_out = clock() - request.sent, fault.cause == "timeout"
        # Until another worker has tried it, the faults may be this one's own.
        came_back = request.earlier.worker == self._limiter.worker
        excused = was_out and came_back and self._replicas.all_out_only_here
        has_others = self._replicas.can_do_without(replica, request.route, request.tried)
        spared = excused or (was_out and has_others)
        crowded = False
        if timed_out:
            self.outcomes = self.outcomes.with_timeout()
            meanwhile = self.outcomes.since(request.outcomes)
            crowded = meanwhile.show_crowding(seconds)
            if not (excused or (request.timeouts and crowded and meanwhile.answers)):
                request.timeouts += 1
            # At a sweep's end only the slow requests are left, and they are no crowd.
            crowded &= bool(meanwhile.answers) or request.seed not in request.run.put_off
        elif fault.cause == "rate_limited" or fault.status == 503:
            replica.pushed_back = clock()
            crowded = self._replicas.is_crowded()
        if crowded and not spared:
            self._limiter.pushed_back(seconds)
        if fault.cause != "withheld" and not (crowded and fault.cause == "rate_limited"):
            self._hold_against(replica, fault, lasting=False)
        self.latest_fault = str(fault)
        free = spared or (crowded and not timed_out and self._others_get_through(request))
        if not free and request.charged >= self._endpoint.retries:
            return False
        request.charged += not free
        request.tried.faults[replica] += 1
        if request.timeouts >= _MOST_TIMEOUTS:
            return False
        worker = self._limiter.worker
        request.carry(retries=request.charged, timeouts=request.timeouts, worker=worker)
        self._note_retry(request, fault)
        if timed_out and not crowded and request.seed not in request.run.put_off:
            request.run.go_last(request.seed, request.retries)
        return True

    def note_refusal(
        self, request: Request, replica: Replica, refusal: RequestRefused, was_out: bool
    ) -> None:
        """A request that working replicas refuse again and again is at fault itself."""
        worked = replica.standing.has_answered and not was_out
        if worked and request.earlier.refusals >= _MOST_REFUSALS:
            replica.doubt()
            return
        if worked:
            request.carry(refusals=request.earlier.refusals + 1)
        self._hold_against(replica, refusal, lasting=is_about_the_replica(refusal))

    def _others_get_through(self, request: Request) -> bool:
        """Then being turned away is only a wait for a turn, though not for ever."""
        answered, request.answers = self.outcomes.answers > request.answers, self.outcomes.answers
        request.first_fault = min(request.first_fault, clock())
        in_time = clock() - request.first_fault < self._endpoint.outage_seconds
        return in_time and (answered or self._limiter.in_flight > 1)

    def _hold_against(self, replica: Replica, fault: Exception, *, lasting: bool) -> None:
        replica.standing.failed(str(fault), lasting=lasting)
        if getattr(fault, "cause", "") != "rate_limited":
            replica.doubt()
        self._replicas.note_health()

    def _note_retry(self, request: Request, fault: TransportFault) -> None:
        run, request.retries = request.run, request.retries + 1
        run.retries.append(fault.cause)
        self._metrics.transport_retries.labels(request.route.settings.name, fault.cause).inc()
        about = {"sweep": run.ticket.sweep, "run": run.ticket.run, "cause": fault.cause}
        log.info("asking again: %s", fault, extra=about)
