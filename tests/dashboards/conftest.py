"""One eventful sweep under a real Prometheus, for the tests that look at what it left."""

import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from evalmill.benchmarks import load_benchmark
from tests.dashboards.boards import FOLDER
from tests.support.cluster import Cluster, free_port, kill, until
from tests.support.held_model import Held
from tests.support.needs import need_program
from tests.support.prometheus import Prometheus
from tests.support.scripted_model import ScriptedModel, Status
from tests.support.seeded_model import seeded_script

SWEEP = """
name = "Watched"
benchmark = "starter"
limit = 8
samples = 4

[[model]]
label = "Dear \\"one\\" <b>{x}</b> é"
name = "org/dear"
endpoint = "gpu"
prices = { prompt = 2, completion = 6 }

[[model]]
name = "org/free"
endpoint = "gpu"

[harness]
max_attempts = 3
"""


@dataclass
class Watched:
    """At `broken_at` the sweep had ended with failed runs. At `ended` they had been rerun."""

    cluster: Cluster
    prometheus: Prometheus
    sweep: str
    began: float
    held_at: float
    broken_at: float
    broken: Path
    ended: float
    file: Path


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """It has 429s and 500s, a killed worker, a refused problem and a scheduler that restarts."""
    folder, seeded = tmp_path_factory.mktemp("watched"), seeded_script()
    refused = [load_benchmark("starter").problems[0].prompt.strip()]

    def script(request):
        if request.model == "org/dear" and any(text in request.prompt for text in refused):
            return Status(400)
        if request.repeat == 0 and request.seed % 7 < 2:
            return Status((429, 500)[request.seed % 7], retry_after=0)
        return seeded(request)

    held = Held(script)
    model = ScriptedModel(held, models=["org/dear", "org/free"])
    with model, Cluster(folder, lease=4) as cluster:
        # With verdicts that other tests have left, no program would reach a sandbox.
        cluster.env["EVALMILL_CACHE"] = str(folder / "cache")
        cluster.register(model.url, max_concurrent=4)
        cluster.start(1, "--runs", 32)
        prometheus = start_prometheus(cluster)
        until(lambda: prometheus.value("evalmill_worker_runs") == 0, "a scraped worker")
        (folder / "sweep.toml").write_text(SWEEP)
        began = time.time()
        held.hold(after=40)
        sweep = cluster.client.submit(folder / "sweep.toml").id
        until(lambda: model.count > 40 and held.waiting, "held requests")
        waiting = "min_over_time(evalmill_requests_waiting[3s])"
        until(lambda: prometheus.value(waiting), "runs that wait for the model")
        # The first replies came at once, so for a while the sandbox was the limit.
        queuing = "rate(evalmill_sandbox_wait_seconds_sum[1m])"
        until(lambda: prometheus.value(queuing) < 1, "the sandbox's queue to be past")
        held_at = time.time()
        kill(cluster.workers[0])
        cluster.start_worker("--runs", 32)
        held.release()
        broken = cluster.finish(sweep).rename(folder / "broken.db")
        broken_at = prometheus.next_scrape()
        until(lambda: prometheus.value('ALERTS{alertname="FailedShards"}'), "the rules to be run")
        refused.clear()
        # As it stops, it logs how many lines it has folded.
        cluster.scheduler.terminate()
        cluster.scheduler.wait()
        cluster.start_scheduler()
        cluster.client.rerun(sweep)
        file = cluster.finish(sweep)
        ended = prometheus.next_scrape()
        yield Watched(cluster, prometheus, sweep, began, held_at, broken_at, broken, ended, file)


def start_prometheus(cluster):
    """With the config that is deployed, but quicker, and with addresses on loopback."""
    config = (FOLDER / "prometheus/prometheus.yml").read_text()
    for deployed, here in {
        "scheduler:8642": f"127.0.0.1:{cluster.port}",
        "/etc/evalmill/vllm.yml": str(cluster.folder / "vllm.yml"),
        "alerts.yml": str(FOLDER / "prometheus/alerts.yml"),
        ": 5s": ": 1s",
        ": 15s": ": 1s",
    }.items():
        assert deployed in config
        config = config.replace(deployed, here)
    (cluster.folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    flags = {
        "config.file": cluster.folder / "prometheus.yml",
        "storage.tsdb.path": cluster.folder / "tsdb",
        "web.listen-address": address,
    }
    words = (f"--{name}={value}" for name, value in flags.items())
    cluster.spawn("prometheus", [need_program("prometheus"), *words])
    prometheus = Prometheus(f"http://{address}")
    until(prometheus.is_ready, "Prometheus")
    return prometheus
