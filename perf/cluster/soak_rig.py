"""The soak's cluster: its processes, the gates between them, and the scheduler's disk."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalmill.errors import EvalmillError
from evalmill_scheduler.client import SchedulerUnreachable
from evalmill_scheduler.status import SweepStatus
from perf.cluster.soak_disk import SmallDisk
from perf.cluster.soak_network import Network
from tests.support.cluster import Cluster, free_port
from tests.support.scripted_model import ScriptedModel

Process = subprocess.Popen[bytes]
OUTAGE_SECONDS = 20
_WORKERS, _REPLICAS = 3, 4
_WORKER_FLAGS = ("--runs", "64", "--jobs", "2")
_LEASE_SECONDS = 3.0


class Rig:
    """Every replica is a gate before one scripted server. `workers` are those meant to be alive."""

    def __init__(self, cluster: Cluster, model: ScriptedModel, network: Network, disk: SmallDisk):
        self.cluster, self.model, self.network, self.disk = cluster, model, network, disk
        self.refusals: set[str] = set()
        self.replicas = [network.gate(model.port) for _ in range(_REPLICAS)]
        self.redis_gate = network.gate(cluster.redis_port, delivers_late=True)
        cluster.env["EVALMILL_REDIS_URL"] = f"redis://127.0.0.1:{self.redis_gate.port}/0"
        urls = (f"http://127.0.0.1:{gate.port}/v1" for gate in self.replicas)
        cluster.register(*urls, max_concurrent=96, timeout_seconds=6, outage_seconds=OUTAGE_SECONDS)
        self.workers: list[Process] = list(cluster.start(_WORKERS, *_WORKER_FLAGS).workers)

    def status(self, sweep: str) -> SweepStatus | None:
        try:
            return self.cluster.client.status(sweep)
        except SchedulerUnreachable:
            return None
        except EvalmillError as error:
            self.refusals.add(f"A scheduler that was up gave no status: {error}")
            return None

    def start_worker(self) -> None:
        self.workers.append(self.cluster.start_worker(*_WORKER_FLAGS, wait=False))

    def start_scheduler(self) -> None:
        self.cluster.scheduler = self.cluster.spawn("scheduler", self.cluster.scheduler_argv())

    def revive(self) -> list[str]:
        """No fault should make a service exit. Starts those that did again, and tells of them."""
        exits = []
        for process in (*self.workers, self.cluster.scheduler):
            if process is None or process.poll() is None:
                continue
            name = "scheduler" if process is self.cluster.scheduler else "worker"
            said = self.cluster.log(name)[-400:]
            exits.append(f"A {name} exited by itself, with status {process.returncode}: {said}")
            if name == "scheduler":
                self.start_scheduler()
            else:
                self.workers.remove(process)
                self.start_worker()
        return exits


@contextmanager
def rigged(folder: Path, sandbox: str, disk_megabytes: int) -> Iterator[Rig]:
    with (
        ScriptedModel("", record=False, port=free_port(), max_model_len=262_144) as model,
        Network() as network,
        Cluster(folder, lease=_LEASE_SECONDS, sandbox=sandbox) as cluster,
    ):
        yield Rig(cluster, model, network, SmallDisk(cluster.data, disk_megabytes))
