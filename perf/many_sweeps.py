"""Thousands of sweeps on a real cluster whose scheduler may open 1,024 files.

python -m perf.many_sweeps [--sweeps 5000]
"""

import argparse
import resource
import shutil
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from perf.cluster.meters import cpu_seconds, peak_mb
from tests.support.cluster import DIRECT, Cluster, kill
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import seeded_script, sweep_toml

FILE_LIMIT = 1024
STALL_SECONDS = 120


def fill(cluster: Cluster, sweeps: int) -> None:
    """One sweep of one run is submitted, and the others are copies of its file."""
    toml = sweep_toml(cluster.folder, "gpu", samples=1, top="limit = 1", harness="max_attempts = 1")
    cluster.start(workers=0)
    first = cluster.download(cluster.client.submit(toml).id)
    for number in range(1, sweeps):
        shutil.copyfile(first, cluster.data / f"copy-{number:08x}.db")


def restart(cluster: Cluster, title: str) -> psutil.Process:
    kill(cluster.scheduler)
    began = time.monotonic()
    cluster.start_scheduler()
    scheduler = psutil.Process(cluster.scheduler.pid)
    took, used = time.monotonic() - began, cpu_seconds(scheduler)
    print(f"{title}: started in {took:.1f} s ({used:.1f} s of CPU)")
    time_routes(cluster)
    return scheduler


def time_routes(cluster: Cluster) -> None:
    for route in ("v1/sweeps", "v1/sweeps/copy-00000001", "metrics"):
        answers = [httpx.get(f"{cluster.url}/{route}", **DIRECT) for _ in range(3)]
        best = min(each.raise_for_status().elapsed.total_seconds() for each in answers)
        print(f"  /{route}: {best * 1000:.0f} ms, {len(answers[0].content) / 1000:,.0f} kB")


def work(cluster: Cluster, scheduler: psutil.Process, sweeps: int) -> None:
    cluster.start_worker()
    began = moved = time.monotonic()
    files = done = 0
    while done < sweeps:
        for _ in range(50):
            files = max(files, scheduler.num_fds())
            time.sleep(0.1)
        now = sum(each.state == "finished" and each.runs.done for each in cluster.client.sweeps())
        done, moved = now, time.monotonic() if now > done else moved
        if time.monotonic() - moved > STALL_SECONDS:
            raise SystemExit(f"Stalled at {done} sweeps.\n{cluster.log('scheduler')[-2000:]}")
    print(
        f"{done:,} finished in {time.monotonic() - began:.0f} s. The scheduler: "
        f"{cpu_seconds(scheduler):.0f} s of CPU, {peak_mb(scheduler):.0f} MB, {files} open files "
        f"at most, {len(cluster.log('scheduler')) / 1000:,.0f} kB of log"
    )
    time_routes(cluster)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=5000)
    sweeps = parser.parse_args().sweeps
    resource.setrlimit(resource.RLIMIT_NOFILE, (FILE_LIMIT, FILE_LIMIT))
    with (
        tempfile.TemporaryDirectory() as name,
        ScriptedModel(seeded_script()) as model,
        Cluster(Path(name), lease=10) as cluster,
    ):
        cluster.register(model.url)
        fill(cluster, sweeps)
        asked = model.count
        work(cluster, restart(cluster, f"{sweeps:,} unfinished"), sweeps)
        print(f"{model.count - asked:,} requests")
        restart(cluster, f"{sweeps:,} finished")


if __name__ == "__main__":
    main()
