"""The measures of evalmill alone: busy slots, scale, and a sweep of a million runs."""

import json
import math
import time
from collections.abc import Callable, Sequence

from perf.cluster import meters
from perf.cluster.replay import SLOTS, replaying
from perf.cluster.stage import Stage, passes
from tests.support.cluster import Cluster, until

# With the default limits, most of a long sweep is spent waiting out the same few slow programs.
SHORT_LIMITS = "task_seconds = 0.05"
_POLL_SECONDS = 0.5
_LONGEST_SECONDS = 4 * 3600


def busy(stage: Stage, samples: int, reply_seconds: float = 5.0) -> dict[str, float]:
    with (
        replaying(stage.data, reply_seconds) as server,
        stage.cluster("busy", server.url) as cluster,
    ):
        receipt = cluster.client.submit(stage.sweep(cluster.folder, server.url, samples))
        wait_for_end(cluster, receipt.id)
        meters.check_no_cache_hits(cluster)
        passes(cluster.download(receipt.id), receipt.runs)
        starts = server.account()
    spans = [(start, start + reply_seconds) for start in starts]
    return {"runs": receipt.runs, "share": busy_share(spans)}


def busy_share(spans: Sequence[tuple[float, float]]) -> float:
    """Ramp-up ends with the first reply, and drain begins with the last request."""
    begin, end = min(stop for _, stop in spans), max(start for start, _ in spans)
    if end <= begin:
        raise SystemExit("The last request came before the first reply. Give more runs.")
    held = sum(max(0.0, min(stop, end) - max(start, begin)) for start, stop in spans)
    return held / (SLOTS * (end - begin))


def scale(stage: Stage, runs: int) -> dict[str, float]:
    """A new cluster, and a server that answers at once, so that the cores set the pace."""
    samples = math.ceil(runs / len(stage.problems))
    with replaying(stage.data, 0) as server, stage.cluster(f"scale-{runs}", server.url) as cluster:
        sweep = stage.sweep(cluster.folder, server.url, samples, SHORT_LIMITS)
        receipt = cluster.client.submit(sweep)
        before = meters.counters(cluster, server.pid)
        wait_for_end(cluster, receipt.id)
        used = {k: v - before[k] for k, v in meters.counters(cluster, server.pid).items()}
        meters.check_no_cache_hits(cluster)
        peaks = {f"{k}_mb": meters.peak_mb(v) for k, v in meters.processes(cluster).items()}
        peaks["redis_data_mb"] = cluster.store.info("memory")["used_memory_peak"] / 2**20
        file = cluster.download(receipt.id)
    sizes = {"runs": receipt.runs, "file_bytes": file.stat().st_size}
    return used | peaks | sizes | {"passed": passes(file, receipt.runs)}


def million(stage: Stage, runs: int) -> dict[str, float]:
    """The commands are timed whole, from Python's start. The sweep is then cancelled."""
    samples = math.ceil(runs / len(stage.problems))
    with replaying(stage.data, 5) as server, stage.cluster("million", server.url) as cluster:
        sweep = stage.sweep(cluster.folder, server.url, samples)
        began = time.time()
        submit_seconds, receipt = _timed(cluster, "submit", sweep)
        first = until(server.account, "the first request")[0]
        until(lambda: cluster.client.status(receipt["id"]).runs.done >= SLOTS, "some results")
        status_seconds = max(_timed(cluster, "status", receipt["id"])[0] for _ in range(3))
        asked = time.monotonic()
        cluster.client.status(receipt["id"])
        api_seconds = time.monotonic() - asked
        cluster.client.cancel(receipt["id"])
        return {
            "runs": receipt["runs"],
            "submit_seconds": submit_seconds,
            "status_seconds": status_seconds,
            "api_seconds": api_seconds,
            "first_run_seconds": first - began,
            "scheduler_mb": meters.peak_mb(meters.processes(cluster)["scheduler"]),
        }


def _timed(cluster: Cluster, *words: object) -> tuple[float, dict]:
    began = time.monotonic()
    ended = cluster.command(*words, "--json")
    seconds = time.monotonic() - began
    if ended.returncode:
        raise SystemExit(f"evalmill {words[0]} failed:\n{ended.stderr}")
    return seconds, json.loads(ended.stdout)


def wait_for_end(cluster: Cluster, sweep: str, watch: Callable[[], None] = lambda: None) -> None:
    deadline = time.monotonic() + _LONGEST_SECONDS
    while (status := cluster.client.status(sweep)).state == "running":
        if time.monotonic() > deadline or cluster.workers[0].poll() is not None:
            raise SystemExit(f"The sweep does not end. The logs are in {cluster.folder}.")
        watch()
        time.sleep(_POLL_SECONDS)
    if status.runs.done != status.runs.total:
        raise SystemExit(f"The sweep ended {status.state}: {status.failures or status.obstacles}")
