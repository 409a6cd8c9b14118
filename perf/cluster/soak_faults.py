"""The soak's faults. Each is a generator that yields the seconds to wait, so several can overlap.

They reach only the soak's own processes, and the containers that its own workers made.
"""

import random
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial

import docker
import redis

from evalmill_sandbox.boxes import owners
from perf.cluster.soak_model import SoakScript
from tests.support.cluster import Cluster, kill
from tests.support.scripted_model import Abort, BrokenJson, Drop, Hang, ScriptedModel, Status

Steps = Iterator[float]
WORKER_FLAGS = ("--runs", "64", "--jobs", "2")
_POLL_SECONDS = 0.2


class Faults:
    """`kinds` gives each fault's target and steps. One target has one fault at a time."""

    def __init__(self, cluster: Cluster, model: ScriptedModel, script: SoakScript, seed: int):
        self._cluster, self._model, self._script = cluster, model, script
        self._random = random.Random(seed)
        self.workers = list(cluster.workers)
        self.kinds: dict[str, tuple[str, Callable[[], Steps]]] = {
            "worker SIGKILL": ("worker", partial(self._end_worker, signal.SIGKILL)),
            "worker SIGTERM": ("worker", partial(self._end_worker, signal.SIGTERM)),
            "worker frozen": ("worker", self._freeze_worker),
            "scheduler SIGKILL": ("scheduler", self._kill_scheduler),
            "Redis restart, with data": ("redis", partial(self._restart_redis, keep=True)),
            "Redis restart, without": ("redis", partial(self._restart_redis, keep=False)),
            "Redis full": ("redis", self._fill_redis),
            "model 429": ("model", partial(self._storm, Status(429, retry_after=0.2))),
            "model 500": ("model", partial(self._storm, Status(500))),
            "model broken JSON": ("model", partial(self._storm, BrokenJson())),
            "model abort": ("model", partial(self._storm, Abort())),
            "model hang": ("model", partial(self._storm, Hang())),
            "model drops the connection": ("model", partial(self._storm, Drop(midway=True))),
            "model outage": ("model", self._outage),
        }
        if cluster.sandbox == "docker":
            self.kinds["container killed"] = ("container", self._kill_container)

    def revive(self) -> list[str]:
        """A service that starts while Redis is away exits, and a supervisor starts it again.

        Returns the exits that have no such excuse.
        """
        cluster, unexplained = self._cluster, []
        services = [*self.workers, cluster.scheduler]
        for process in services:
            if process is None or process.poll() is None:
                continue
            name = "scheduler" if process is cluster.scheduler else "worker"
            if process.returncode != 2:
                unexplained.append(f"A {name} exited by itself, with status {process.returncode}.")
            if name == "scheduler":
                self._start_scheduler()
            else:
                self.workers.remove(process)
                self._start_worker()
        return unexplained

    def _lasting(self) -> float:
        """Some faults end within a lease, and most outlast it."""
        return self._cluster.lease * self._random.uniform(0.2, 2.5)

    def _start_worker(self) -> None:
        self.workers.append(self._cluster.start_worker(*WORKER_FLAGS, wait=False))

    def _start_scheduler(self) -> None:
        self._cluster.scheduler = self._cluster.spawn("scheduler", self._cluster.scheduler_argv())

    def _some_worker(self) -> subprocess.Popen[bytes]:
        """The newest may not have started yet, and faults there would test little."""
        return self._random.choice(self.workers[:-1])

    def _end_worker(self, number: signal.Signals) -> Steps:
        self.workers.remove(worker := self._some_worker())
        worker.send_signal(number)
        self._start_worker()
        while worker.poll() is None:
            yield _POLL_SECONDS

    def _freeze_worker(self) -> Steps:
        (worker := self._some_worker()).send_signal(signal.SIGSTOP)
        yield self._lasting()
        worker.send_signal(signal.SIGCONT)

    def _kill_scheduler(self) -> Steps:
        kill(self._cluster.scheduler)
        self._cluster.scheduler = None
        yield self._lasting()
        self._start_scheduler()

    def _restart_redis(self, *, keep: bool) -> Steps:
        """The snapshot is a little old, as a real one is, so finished work comes back in it."""
        cluster = self._cluster
        if keep:
            cluster.store.save()
            yield self._random.uniform(0, 1)
        kill(cluster.redis)
        yield self._lasting()
        cluster.start_redis()
        (cluster.folder / "dump.rdb").unlink(missing_ok=True)

    def _fill_redis(self) -> Steps:
        store: redis.Redis = self._cluster.store
        store.config_set("maxmemory", store.info("memory")["used_memory"] * 9 // 10)
        yield self._lasting()
        store.config_set("maxmemory", 0)

    def _storm(self, fault: object) -> Steps:
        self._script.storms = [(fault, self._random.uniform(0.1, 0.6))]
        yield self._lasting()
        self._script.storms = []

    def _outage(self) -> Steps:
        self._model.stop()
        yield self._lasting()
        self._model.start()

    def _kill_container(self) -> Steps:
        with closing(docker.from_env()) as client:
            while True:
                labels = owners.labels() | {owners.PID_LABEL: str(self._some_worker().pid)}
                filters = {"label": [f"{name}={value}" for name, value in labels.items()]}
                if found := client.api.containers(filters=filters):
                    with suppress(docker.errors.APIError):
                        client.api.kill(self._random.choice(found)["Id"])
                        return
                yield _POLL_SECONDS
