"""A worker: one process and one event loop, from joining a cluster to leaving it."""

import asyncio
import logging
import secrets
import signal
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal

from redis.asyncio import BlockingConnectionPool, Redis

from evalmill.errors import EvalmillError
from evalmill.grading import GradingCache
from evalmill.reply import Reply
from evalmill_sandbox import Sandbox, open_sandbox
from evalmill_sandbox.opening import Kind
from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import Heartbeat, HeartbeatReply, Route
from evalmill_workers.consumer import Consumer
from evalmill_workers.endpoints.client import EndpointClient
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.link.heartbeats import Heartbeats
from evalmill_workers.link.outbox import Outbox
from evalmill_workers.link.verdicts import RedisVerdicts
from evalmill_workers.metrics import WorkerMetrics, exposed
from evalmill_workers.runs.held_run import HeldRun
from evalmill_workers.runs.pool import RunPool

log = logging.getLogger(__name__)

_CONNECTIONS = 16
_LAST_WORDS_SECONDS = 2.0
# Past this, the worker stops rather than fail every run of a sweep.
_MOST_SANDBOX_FAILURES = 8


@dataclass(frozen=True)
class WorkerOptions:
    """`advertise` is the HOST:PORT at which Prometheus finds the metrics, if not the usual one."""

    runs: int
    slots: int | None
    sandbox: Kind
    runtime: str | None
    drain_seconds: float
    metrics_host: str
    metrics_port: int | None
    advertise: str | None


async def work(broker: Broker, options: WorkerOptions) -> None:
    """Until SIGTERM or SIGINT. The first lets requests in flight end; a second does not."""
    signals, main, worker = asyncio.Semaphore(0), asyncio.current_task(), None
    assert main is not None
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(
            each, lambda: signals.release() if worker else main.cancel()
        )
    with suppress(asyncio.CancelledError):
        async with AsyncExitStack() as stack:
            metrics, address = WorkerMetrics(), ""
            if options.metrics_port is not None:
                place = (options.metrics_host, options.metrics_port)
                address = stack.enter_context(exposed(metrics.registry, *place))
            opening = open_sandbox(
                options.sandbox, slots=options.slots, runtime=options.runtime, notify=log.warning
            )
            sandbox = await stack.enter_async_context(opening)
            limits = broker.client_options | {"max_connections": _CONNECTIONS, "timeout": None}
            redis = Redis.from_pool(BlockingConnectionPool.from_url(broker.url, **limits))
            stack.push_async_callback(redis.aclose)
            worker = _Worker(broker, redis, sandbox, metrics, options, options.advertise or address)
            stack.push_async_callback(worker.close)
            await worker.serve(signals)


class _Worker:
    def __init__(
        self,
        broker: Broker,
        redis: Any,
        sandbox: Sandbox,
        metrics: WorkerMetrics,
        options: WorkerOptions,
        address: str,
    ) -> None:
        self._id = f"{socket.gethostname()[:40]}-{secrets.token_hex(3)}"
        self._version = version("evalmill")
        self._broker, self._redis, self._sandbox = broker, redis, sandbox
        self._metrics, self._options, self._address = metrics, options, address
        self._phase: Literal["working", "draining", "gone"] = "working"
        self._outbox = Outbox(redis, broker, self._id)
        self._heartbeats = Heartbeats(redis, broker, self._id, self._describe, self._obey)
        self._cache = GradingCache(shared=RedisVerdicts(redis, broker, self._heartbeats))
        self._runs = RunPool(redis, broker, self._outbox, sandbox, self._cache, self._ask, metrics)
        metrics.watch(sandbox, self._cache, lambda: len(self._runs.held))
        self._clients: dict[str, EndpointClient] = {}
        self._consumer: Consumer | None = None
        self._tasks: list[asyncio.Task[None]] = []

    async def serve(self, signals: asyncio.Semaphore) -> None:
        for loop in (self._heartbeats.listen_forever, self._heartbeats.beat_forever):
            self._start(loop())
        self._start(self._outbox.send_forever())
        while signals.locked() and not (trouble := self._trouble()):
            if self._consumer is None and self._heartbeats.in_touch:
                runs = self._options.runs
                self._consumer = Consumer(self._broker, self._id, runs, self._runs.take)
                log.info("taking runs", extra={"worker": self._id})
            await asyncio.sleep(0.05)
        if not signals.locked():
            trouble = ""
            await signals.acquire()
        await self._drain(lambda: not signals.locked())
        if trouble:
            raise EvalmillError(trouble)

    def _trouble(self) -> str:
        for task in self._tasks:
            if task.done():
                task.result()
        if refusal := self._heartbeats.reply.refusal:
            return f"The scheduler refused this worker. {refusal}"
        if self._runs.sandbox_failures >= _MOST_SANDBOX_FAILURES:
            return "The sandbox keeps failing on this machine. Run `evalmill doctor` here."
        if self._consumer and not self._consumer.alive:
            return "Celery stopped taking runs. The log above says why."
        return ""

    async def _drain(self, hurried: Callable[[], bool]) -> None:
        runs = self._runs
        self._phase, runs.draining = "draining", True
        if self._consumer:
            self._consumer.stop()
        for run in runs.held.values():
            run.hand_back()
        await self._tell()
        await _until(lambda: not runs.held or hurried(), self._options.drain_seconds)
        for run in runs.held.values():
            run.stop()
        await _until(lambda: not runs.held, _LAST_WORDS_SECONDS)
        self._phase = "gone"
        await self._tell()

    async def _tell(self) -> None:
        with suppress(TimeoutError, *REDIS_FAULTS):
            async with asyncio.timeout(_LAST_WORDS_SECONDS / 2):
                await self._heartbeats.beat()
                if self._phase == "gone":
                    for client in self._clients.values():
                        await client.limiter.report()

    async def close(self) -> None:
        if self._consumer:
            self._consumer.stop()
        await _end(self._tasks)
        for client in self._clients.values():
            await client.replicas.close()
        self._cache.close()

    def _describe(self, beat: int) -> Heartbeat:
        outages = {name: client.replicas.outage for name, client in self._clients.items()}
        return Heartbeat(
            worker=self._id,
            version=self._version,
            fingerprint=self._sandbox.fingerprint,
            beat=beat,
            capacity=self._options.runs,
            sandbox=self._sandbox.kind,
            slots=self._sandbox.slots,
            held=tuple(self._runs.held),
            outages={name: why for name, why in outages.items() if why},
            metrics=self._address,
            phase=self._phase,
        )

    def _obey(self, reply: HeartbeatReply) -> None:
        if reply.refusal:
            return
        for endpoint in reply.endpoints:
            known = self._clients.get(endpoint.name)
            if known is None or known.endpoint != endpoint:
                self._clients[endpoint.name] = self._client_for(endpoint, known)
        self._runs.obey(reply)
        self._outbox.acknowledge(reply.recorded)
        if reply.epoch != self._heartbeats.reply.epoch:
            self._outbox.send_again()

    def _client_for(self, endpoint: Endpoint, before: EndpointClient | None) -> EndpointClient:
        """After the operator changed an endpoint, requests in flight still count at its limiter."""
        if before:
            limiter, limiter.endpoint = before.limiter, endpoint
            for run in self._runs.held.values():
                run.hand_back()
        else:
            limiter = Limiter(self._redis, self._broker, self._id, endpoint, self._heartbeats)
            self._start(limiter.keep_forever())
            self._metrics.requests.labels(endpoint.name).set_function(lambda: limiter.held)
            self._metrics.waiting.labels(endpoint.name).set_function(lambda: limiter.wanted)
            self._metrics.limit.labels(endpoint.name).set_function(lambda: limiter.limit)
        client = EndpointClient(limiter, self._heartbeats, self._outbox, self._metrics)
        self._start(client.replicas.watch_forever())
        return client

    async def _ask(self, run: HeldRun, route: Route, prompt: str, seed: int) -> Reply:
        if route.endpoint not in self._clients:
            # The scheduler restarted with a new endpoint, and its reply is on the way.
            with run.waiting():
                await _until(lambda: route.endpoint in self._clients, float("inf"))
        return await self._clients[route.endpoint].ask(run, route, prompt, seed)

    def _start(self, loop: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(loop))


async def _end(tasks: list[asyncio.Task[None]]) -> None:
    """Cancels until they end: on Python 3.11, redis-py's `wait_for` can swallow a cancellation."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.5)
    await asyncio.gather(*tasks, return_exceptions=True)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
