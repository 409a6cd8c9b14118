"""A worker's clients, one for each endpoint, kept as the scheduler describes them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from evalmill.model.server import ModelServer
from evalmill.reply import Reply
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import HeartbeatReply, Route
from evalmill_workers.endpoints.client import EndpointClient
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.replicas import Replicas
from evalmill_workers.link.heartbeats import Heartbeats
from evalmill_workers.link.outbox import Outbox
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02


class Clients:
    """`start` runs a loop for as long as the worker does. A `resting` worker takes no runs."""

    def __init__(
        self,
        redis: Any,
        broker: Broker,
        worker: str,
        heartbeats: Heartbeats,
        outbox: Outbox,
        metrics: WorkerMetrics,
        start: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        self.by_name: dict[str, EndpointClient] = {}
        self.resting = False
        self._redis, self._broker, self._worker = redis, broker, worker
        self._heartbeats, self._outbox, self._metrics = heartbeats, outbox, metrics
        self._start = start
        self._limiters: dict[str, Limiter] = {}
        self._retired: list[Replicas] = []

    async def ask(self, run: HeldRun, route: Route, prompt: str, seed: int, repairs: bool) -> Reply:
        if route.endpoint not in self.by_name:
            # The scheduler has a new endpoint, and its reply is on the way.
            with run.waiting():
                while route.endpoint not in self.by_name:
                    await asyncio.sleep(_POLL_SECONDS)
        return await self.by_name[route.endpoint].ask(run, route, prompt, seed, repairs)

    def obey(self, reply: HeartbeatReply) -> list[str]:
        """Returns the endpoints that were changed or removed, whose runs must start afresh."""
        wanted = {endpoint.name: endpoint for endpoint in reply.endpoints}
        gone = [name for name, each in self.by_name.items() if each.endpoint != wanted.get(name)]
        self._retired += [self.by_name.pop(name).replicas for name in gone]
        for name, endpoint in wanted.items():
            if name not in self.by_name:
                self.by_name[name] = self._client_for(endpoint)
            replicas = self.by_name[name].replicas
            replicas.works_elsewhere = name in reply.reached
            if name in reply.doubted and reply.beat != self._heartbeats.reply.beat:
                replicas.probe_unknown()
        lost = [each.replicas for each in self.by_name.values() if each.replicas.wants_no_runs]
        resting, self.resting = self.resting, reply.may_rest and bool(lost)
        if self.resting and not resting:
            log.warning("taking no runs until the model answers: %s", lost[0].unusable)
        return gone

    @property
    def cut_off(self) -> list[str]:
        return [name for name, each in self.by_name.items() if each.replicas.cut_off]

    def _client_for(self, endpoint: Endpoint) -> EndpointClient:
        """After the operator changed an endpoint, requests in flight still count at its limiter."""
        if (limiter := self._limiters.get(endpoint.name)) is None:
            made = Limiter(self._redis, self._broker, self._worker, endpoint, self._heartbeats)
            limiter = self._limiters[endpoint.name] = made
            self._start(made.keep_forever())
            self._metrics.requests.labels(endpoint.name).set_function(lambda: made.held)
            self._metrics.waiting.labels(endpoint.name).set_function(lambda: made.wanted)
            self._metrics.limit.labels(endpoint.name).set_function(lambda: made.limit)
        # A worker that stood still while it connected may have lost the run by now.
        connect = partial(ModelServer, may_send=lambda: self._heartbeats.in_touch)
        limiter.endpoint, replicas = endpoint, Replicas(endpoint, connect)
        self._start(self._watch(replicas))
        return EndpointClient(limiter, replicas, self._heartbeats, self._outbox, self._metrics)

    async def _watch(self, replicas: Replicas) -> None:
        try:
            await replicas.watch(lambda: replicas not in self._retired)
            self._retired.remove(replicas)
        finally:
            await replicas.close()

    async def report(self) -> None:
        for limiter in self._limiters.values():
            await limiter.report()
