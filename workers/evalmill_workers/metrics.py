"""A worker's metrics. No label names a sweep, so none has to be removed when one ends."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from evalmill.errors import InputError
from evalmill.grading import GradingCache
from evalmill.loop.result import Step
from evalmill.reply import Reply
from evalmill_sandbox.opening import Sandboxes

_MICROSECONDS = (1e-5, 2.5e-5, 1e-4, 2.5e-4)
_MILLISECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05)
_SECONDS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 60)
_MINUTES = (120, 300, 600, 1800)
_NODES = ("Prepare", "Generate", "Validate", "Decide", "Repair", "Fallback", "Select")


class WorkerMetrics(Collector):
    """A worker's registry, and the collector of what its sandboxes and its cache have counted."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        waits = _MILLISECONDS + _SECONDS + _MINUTES
        own = "Time in each node. Waits for a turn at the model server or a sandbox are left out."
        self._node = self._histogram("node_duration", own, _MICROSECONDS + waits[:-1], "node")
        for node in _NODES:
            self._node.labels(node)
        self.queue_wait = self._histogram("queue_wait", "From dispatch to a worker.", waits)
        self.model_wait = self._histogram("model_wait", "Waiting for a turn at a server.", waits)
        self.slot_wait = self._histogram("sandbox_wait", "Waiting for a slot.", waits[:-3])
        self.grading = self._histogram("grade_duration", "Grading one attempt.", waits[:-3])
        self.run = self._histogram("run_duration", "A whole run, waits included.", waits[4:])
        self._tokens = self._counter("worker_tokens", "Tokens of all replies.", "model", "type")
        self.transport_retries = self._counter(
            "worker_transport_retries", "Model requests sent again.", "model", "cause"
        )
        self.requests = self._gauge("requests_in_flight", "Requests at a server.", "endpoint")
        self.waiting = self._gauge("requests_waiting", "Requests awaiting a turn.", "endpoint")
        self.limit = self._gauge(
            "endpoint_concurrency_limit", "The cluster's limit, after backing off.", "endpoint"
        )

    def watch(self, sandboxes: Sandboxes, cache: GradingCache, runs: Callable[[], int]) -> None:
        self._gauge("worker_runs", "Runs that the worker holds.").set_function(runs)
        self._gauge("sandbox_slots", "Programs that can run at once.").set(sandboxes.slots)
        busy = self._gauge("sandbox_slots_busy", "Slots in use.")
        busy.set_function(lambda: sum(each.busy for each in list(sandboxes.opened.values())))
        self._sandboxes, self._cache = sandboxes, cache
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        opened = list(self._sandboxes.opened.values())
        replaced, faults = sum(each.replaced for each in opened), sum(e.faults for e in opened)
        for name, meaning, value in (
            ("sandbox_replacements", "Containers that died or were in doubt.", replaced),
            ("sandbox_faults", "Jobs that a sandbox could not run.", faults),
            ("verdict_cache_hits", "Verdicts that needed no sandbox.", self._cache.hits),
            ("verdict_cache_misses", "Verdicts that needed one.", self._cache.misses),
        ):
            yield CounterMetricFamily(f"evalmill_{name}", meaning, value)

    def count_step(self, step: Step) -> None:
        self._node.labels(step.node).observe(step.seconds)

    def count_reply(self, model: str, reply: Reply) -> None:
        self._tokens.labels(model, "prompt").inc(reply.prompt_tokens or 0)
        self._tokens.labels(model, "completion").inc(reply.completion_tokens or 0)

    def _histogram(self, name: str, meaning: str, ends: Sequence[float], *labels: str) -> Histogram:
        name = f"evalmill_{name}_seconds"
        return Histogram(name, meaning, labels, buckets=ends, registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"evalmill_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"evalmill_{name}", meaning, labels, registry=self.registry)


@contextmanager
def exposed(registry: CollectorRegistry, host: str, port: int) -> Iterator[str]:
    """Port 0 is any free one. Yields HOST:PORT, as other machines would reach it."""
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(
            f"Cannot serve metrics on {host} port {port}: {error.strerror}. "
            "Choose another --metrics-port."
        ) from None
    try:
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
            with suppress(OSError):
                host = socket.gethostbyname(host)
        yield f"{f'[{host}]' if ':' in host else host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
