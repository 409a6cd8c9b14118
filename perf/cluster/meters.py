"""What a cluster's processes have used so far."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import DIRECT, Cluster


def processes(cluster: Cluster) -> dict[str, psutil.Process]:
    started = {"scheduler": cluster.scheduler, "worker": cluster.workers[0], "redis": cluster.redis}
    return {name: psutil.Process(process.pid) for name, process in started.items()}


def cpu_seconds(process: psutil.Process) -> float:
    """With its child processes, those that have ended too."""
    return _summed(process, lambda each: sum(each.cpu_times()[:4]))


def peak_mb(process: psutil.Process) -> float:
    """The most that it ever had resident, plus the same for each living child process."""
    return _summed(process, _peak_kb) / 1024


def _peak_kb(process: psutil.Process) -> float:
    with Path(f"/proc/{process.pid}/status").open() as status:
        return sum(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def _summed(process: psutil.Process, reading: Callable[[psutil.Process], float]) -> float:
    """Sandboxes are left out: a jail by its name, and a container since it is no child."""
    found = float(reading(process))
    for child in process.children():
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            found += 0 if child.name() == "bwrap" else _summed(child, reading)
    return found


def counters(cluster: Cluster, server_pid: int) -> dict[str, float]:
    """Each only grows, so the difference of two readings is what happened between them."""
    running = processes(cluster) | {"server": psutil.Process(server_pid)}
    redis, machine = cluster.store.info("stats"), psutil.cpu_times()
    return {f"{name}_cpu": cpu_seconds(process) for name, process in running.items()} | {
        "seconds": time.monotonic(),
        "machine_cpu": machine.user + machine.nice + machine.system + machine.softirq,
        "redis_commands": redis["total_commands_processed"],
        "redis_bytes": redis["total_net_input_bytes"] + redis["total_net_output_bytes"],
        "written_bytes": running["scheduler"].io_counters().write_bytes,
    }


def total(url: str, metric: str) -> float:
    """The sum of a metric's series, of which the service at `url` must have some."""
    page = httpx.get(f"{url}/metrics", **DIRECT).text
    samples = (each for family in text_string_to_metric_families(page) for each in family.samples)
    if not (values := [each.value for each in samples if each.name == metric]):
        raise SystemExit(f"{url} has no metric {metric}.")
    return float(sum(values))


def check_no_cache_hits(cluster: Cluster) -> None:
    (group,) = httpx.get(f"{cluster.url}/targets", **DIRECT).json()
    if hits := total(f"http://{group['targets'][0]}", "evalmill_verdict_cache_hits_total"):
        raise SystemExit(f"The verdict cache hit {hits:.0f} times, so the measure is void.")
