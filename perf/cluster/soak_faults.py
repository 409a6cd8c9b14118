"""The soak's faults. Each is a generator that yields the seconds to wait, so several can overlap.

Each returns a count of what it was seen to do. They reach only the soak's own processes, gates and
disk, and the containers that its own workers made.
"""

import random
import signal
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import docker
import psutil

from evalmill_sandbox.boxes import owners
from perf.cluster.soak_model import Storm
from perf.cluster.soak_network import Gate
from perf.cluster.soak_rig import OUTAGE_SECONDS, Process, Rig
from tests.support.cluster import kill
from tests.support.scripted_model import Abort, BrokenJson, Drop, Hang, Status

Steps = Generator[float, None, int]
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Kind:
    """One `target` has one fault at a time. `evidence` is what the count is of."""

    target: str
    evidence: str
    steps: Callable[[], Steps]


class Faults:
    """`sweep` is the id of the sweep that is running."""

    def __init__(self, rig: Rig, seed: int) -> None:
        self._rig, self._cluster, self._random = rig, rig.cluster, random.Random(seed)
        self._victims: set[Process] = set()
        self.sweep = ""

        def kind(target: str, evidence: str, steps: Callable[..., Steps], *given: object) -> Kind:
            return Kind(target, evidence, partial(steps, *given))

        ended = partial(kind, "worker", "processes ended", self._end_worker)
        cut = partial(kind, "worker's network")
        restart = partial(kind, "redis", "connections broken", self._restart_redis)
        storm = partial(kind, "model", "requests met", self._storm)
        sick = partial(kind, "replica", "requests met", self._sicken_replica)
        silenced = "connections silenced"
        self.kinds = {
            "worker SIGKILL": ended(signal.SIGKILL),
            "worker SIGTERM": ended(signal.SIGTERM),
            "worker frozen": kind("worker", "processes seen stopped", self._freeze_worker),
            "worker refused by the model": cut("connections reset", self._refuse_worker),
            "partition, worker and model": cut(silenced, self._part_worker, rig.replicas),
            "partition, worker and Redis": cut(silenced, self._part_worker, [rig.redis_gate]),
            "partition, scheduler and Redis": kind("scheduler", silenced, self._part_scheduler),
            "scheduler SIGKILL": kind("scheduler", "processes ended", self._kill_scheduler),
            "scheduler's disk full": kind("disk", "statuses that told of it", self._fill_disk),
            "Redis restart, with data": restart(True),
            "Redis restart, without": restart(False),
            "Redis full": kind("redis", "commands refused", self._fill_redis),
            "model 429": storm(Status(429, retry_after=0.2)),
            "model 500": storm(Status(500)),
            "model broken JSON": storm(BrokenJson()),
            "model abort": storm(Abort()),
            "model hang": storm(Hang()),
            "model drops the connection": storm(Drop(midway=True)),
            "model outage": kind("replica", "connections broken", self._outage, len(rig.replicas)),
            "replica down": kind("replica", "connections broken", self._outage, 1),
            "replica 503": sick(Status(503)),
            "replica 404": sick(Status(404, message="Not Found")),
            "replica hangs": sick(Hang()),
        }
        if self._cluster.sandbox == "docker":
            self.kinds["container killed"] = kind("box", "containers killed", self._kill_container)

    def _lasting(self) -> float:
        """Some faults end within a lease, and most outlast it."""
        return self._cluster.lease * self._random.uniform(0.2, 2.5)

    def _hold(self, seconds: float, count: Callable[[], int]) -> Steps:
        """For that long, and for a while longer if the fault has not yet met anything."""
        began = time.monotonic()
        while (passed := time.monotonic() - began) < seconds + _PATIENCE_SECONDS:
            if count() and passed >= seconds:
                break
            yield _POLL_SECONDS
        return count()

    @contextmanager
    def _some_worker(self) -> Iterator[Process]:
        """One with no other fault. Not the newest, which may not have started yet."""
        free = [each for each in self._rig.workers if each not in self._victims]
        self._victims.add(worker := self._random.choice(free[:-1]))
        yield worker
        self._victims.remove(worker)

    def _end_worker(self, number: signal.Signals) -> Steps:
        with self._some_worker() as worker:
            self._rig.workers.remove(worker)
        was_alive = worker.poll() is None
        worker.send_signal(number)
        self._rig.start_worker()
        while worker.poll() is None:
            yield _POLL_SECONDS
        return int(was_alive)

    def _freeze_worker(self) -> Steps:
        with self._some_worker() as worker:
            worker.send_signal(signal.SIGSTOP)
            yield self._lasting()
            stopped = worker.poll() is None and psutil.Process(worker.pid).status() == "stopped"
            worker.send_signal(signal.SIGCONT)
        return int(stopped)

    def _cut(self, process: Process, gates: list[Gate], seconds: float, silent: bool) -> Steps:
        with self._rig.network.cut(process.pid, gates, silent=silent) as cut:
            return (yield from self._hold(seconds, lambda: len(cut.met)))

    def _refuse_worker(self) -> Steps:
        """For longer than an outage may last, so a worker that took it for one would fail runs."""
        with self._some_worker() as worker:
            return (yield from self._cut(worker, self._rig.replicas, OUTAGE_SECONDS + 5, False))

    def _part_worker(self, gates: list[Gate]) -> Steps:
        """A partition often outlasts the timeouts of sockets and requests."""
        with self._some_worker() as worker:
            return (yield from self._cut(worker, gates, 2 * self._lasting(), True))

    def _part_scheduler(self) -> Steps:
        gates, seconds = [self._rig.redis_gate], 1.5 * self._lasting()
        return (yield from self._cut(self._cluster.scheduler, gates, seconds, True))

    def _kill_scheduler(self) -> Steps:
        scheduler, self._cluster.scheduler = self._cluster.scheduler, None
        kill(scheduler)
        yield self._lasting()
        self._rig.start_scheduler()
        return int(scheduler.returncode == -signal.SIGKILL)

    def _fill_disk(self) -> Steps:
        """It lasts from the first failed write: the log has room of its own for a while."""
        told = 0

        def look() -> int:
            nonlocal told
            self._rig.disk.fill()
            status = self._rig.status(self.sweep)
            told += bool(status and any(each.cause == "disk" for each in status.obstacles))
            return told

        if (yield from self._hold(0, look)):
            yield from self._hold(self._lasting(), look)
        self._rig.disk.free()
        return told

    def _restart_redis(self, keep: bool) -> Steps:
        """The snapshot is a little old, as a real one is, so finished work comes back in it."""
        cluster = self._cluster
        if keep:
            cluster.store.save()
            yield self._random.uniform(0, 1)
        with self._rig.network.closed([self._rig.redis_gate]) as broken:
            kill(cluster.redis)
            yield self._lasting()
            cluster.start_redis()
            has_data = cluster.store.dbsize() > 0
        (cluster.folder / "dump.rdb").unlink(missing_ok=True)
        return broken if has_data == keep else 0

    def _fill_redis(self) -> Steps:
        store = self._cluster.store

        def refused() -> int:
            return int(store.info("errorstats").get("errorstat_OOM", {"count": 0})["count"])

        before = refused()
        store.config_set("maxmemory", store.info("memory")["used_memory"] // 2)
        count = yield from self._hold(self._lasting(), lambda: refused() - before)
        store.config_set("maxmemory", 0)
        return count

    def _blow(self, storm: Storm, seconds: float) -> Steps:
        (storms := self._rig.model.script.storms).append(storm)
        yield from self._hold(seconds, lambda: storm.met)
        storms.remove(storm)
        return storm.met

    def _storm(self, fault: object) -> Steps:
        return self._blow(Storm(fault, self._random.uniform(0.1, 0.6)), self._lasting())

    def _sicken_replica(self, fault: object) -> Steps:
        """It still lists its models."""
        port = self._random.choice(self._rig.replicas).port
        return self._blow(Storm(fault, port=port), 2 * self._lasting())

    def _outage(self, replicas: int) -> Steps:
        with self._rig.network.closed(self._random.sample(self._rig.replicas, replicas)) as broken:
            yield self._lasting()
        return broken

    def _kill_container(self) -> Steps:
        with closing(docker.from_env()) as client:
            while True:
                pid = self._random.choice(self._rig.workers).pid
                labels = owners.labels() | {owners.PID_LABEL: str(pid)}
                filters = {"label": [f"{name}={value}" for name, value in labels.items()]}
                if found := client.api.containers(filters=filters):
                    with suppress(docker.errors.APIError):
                        client.api.kill(self._random.choice(found)["Id"])
                        return 1
                yield _POLL_SECONDS
