"""What a cluster's processes have used so far."""

import time
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import Cluster


def processes(cluster: Cluster) -> dict[str, psutil.Process]:
    started = {"scheduler": cluster.scheduler, "worker": cluster.workers[0], "redis": cluster.redis}
    return {name: psutil.Process(process.pid) for name, process in started.items()}


def cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def peak_mb(process: psutil.Process) -> float:
    """The most that it ever had resident."""
    with Path(f"/proc/{process.pid}/status").open() as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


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


def check_no_cache_hits(cluster: Cluster) -> None:
    (group,) = httpx.get(f"{cluster.url}/targets", trust_env=False).json()
    page = httpx.get(f"http://{group['targets'][0]}/metrics", trust_env=False).text
    values = {s.name: s.value for f in text_string_to_metric_families(page) for s in f.samples}
    if hits := values["evalmill_verdict_cache_hits_total"]:
        raise SystemExit(f"The verdict cache hit {hits:.0f} times, so the measure is void.")
