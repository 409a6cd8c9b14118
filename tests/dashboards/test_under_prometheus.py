import json
import re
import shutil
import time
from collections import Counter, defaultdict
from statistics import fmean

import httpx
import pytest

from evalmill.sweepfile import SweepReader
from evalmill_scheduler.dispatch.link import Link
from evalmill_scheduler.dispatch.live_sweep import LINGER_SECONDS
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.http import metrics
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.endpoints import read_endpoints
from tests.dashboards.boards import FOLDER, board, filled, offered, panel, panels, promtool
from tests.support.cluster import DIRECT, free_port, until
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow


def shown(watched, title, at=None, model=".*"):
    """What a panel of the Sweep dashboard shows, by the label or else the legend."""
    found = {}
    for target in panel("sweep", title)["targets"]:
        query = filled(target["expr"], sweep=watched.sweep, model=model)
        values = watched.prometheus.values(query, at or watched.ended)
        found |= {key or target["legendFormat"]: value for key, value in values.items()}
    return found


def runs_in(path, model=".*"):
    with SweepReader(path) as reader:
        cells = [cell for cell in reader.cells() if re.fullmatch(model, cell.model.name)]
        return [run for cell in cells for run in reader.runs(cell)]


def pages(watched):
    cluster = watched.cluster
    (worker,) = httpx.get(f"{cluster.url}/targets", **DIRECT).json()
    urls = (cluster.url, f"http://{worker['targets'][0]}")
    return [httpx.get(f"{url}/metrics", **DIRECT).text for url in urls]


@pytest.mark.parametrize("name", ["sweep", "cluster"])
def test_every_query_of_every_panel_gets_data(watched, name):
    empty = [
        (each["title"], target["legendFormat"])
        for each in panels(name)
        for target in each["targets"]
        if not watched.prometheus.points(
            filled(target["expr"], sweep=watched.sweep), watched.began, watched.ended + 1
        )
    ]
    assert empty == []


def test_weeks_later_the_menus_the_figures_and_the_link_to_its_graphs_are_there(watched):
    later = watched.ended + 20 * 86400
    found = offered(watched.prometheus, "sweep", later, sweep=watched.sweep)
    assert (found["sweep"], found["model"]) == ([watched.sweep], ["org/dear", "org/free"])
    for each in panels("sweep"):
        if each["type"] == "timeseries":
            assert "When it ran" in each["fieldConfig"]["defaults"]["noValue"]
        else:
            assert shown(watched, each["title"], later) == shown(watched, each["title"]) != {}
    (link,) = (each for each in board("sweep")["links"] if each["title"] == "When it ran")
    names = re.fullmatch(
        rf"/d/{board('sweep')['uid']}\?from=\${{(\w+)}}&to=\${{(\w+)}}", link["url"]
    )
    start, end = (int(found[name][0]) / 1000 for name in names.groups())
    assert watched.began - 1 <= start < watched.held_at < watched.broken_at < end <= time.time()


def test_with_no_vllm_no_target_is_down_and_a_server_that_is_listed_is_found(watched):
    def word():
        servers = panel("vllm", "vLLM servers")
        code = watched.prometheus.value(servers["targets"][0]["expr"])
        return servers["fieldConfig"]["defaults"]["mappings"][0]["options"][f"{code:g}"]["text"]

    assert word().startswith("None is listed")
    assert watched.prometheus.values('up{job="vllm"}') == {}
    listed = watched.cluster.folder / "vllm.yml"
    listed.write_text(f'- {{ targets: ["127.0.0.1:{free_port()}"] }}')
    until(lambda: "does not answer" in word(), "the listed server")


@pytest.mark.parametrize("model", [".*", "org/dear"])
def test_the_totals_are_the_sweep_files_though_a_worker_was_killed(watched, model):
    runs = runs_in(watched.file, model)
    attempts = [attempt for run in runs for attempt in run.attempts]
    replies = [attempt.reply for attempt in attempts]
    assert len(runs) == (64 if model == ".*" else 32)
    assert shown(watched, "Tokens", model=model) == {
        "prompt": sum(reply.prompt_tokens for reply in replies),
        "completion": sum(reply.completion_tokens for reply in replies),
    }
    cost = sum(reply.cost or 0 for reply in replies)
    assert shown(watched, "Cost", model=model) == {"Cost": pytest.approx(cost)}
    retries = shown(watched, "Retries", model=model)
    assert retries["repairs"] == len(attempts) - len(runs) > 0
    assert retries["transport"] == sum(reply.transport_retries for reply in replies) > 0
    assert shown(watched, "Outcomes", model=model) == {
        "first_try": sum(len(run.attempts) == 1 for run in runs),
        "repaired": sum(len(run.attempts) > 1 and not run.degraded for run in runs),
        "degraded": sum(run.degraded for run in runs),
        "failed": 0,
    }
    kinds = Counter(attempt.grade.kind for attempt in attempts)
    assert shown(watched, "Verdicts by kind", model=model) == kinds
    lengths = Counter(str(len(run.attempts)) for run in runs)
    assert shown(watched, "Attempts a run", model=model) == lengths


def test_the_killed_workers_runs_are_redeliveries(watched):
    lines = watched.cluster.log("scheduler").splitlines()
    lapsed = sum(json.loads(line).get("repeats", 1) for line in lines if "a lease lapsed" in line)
    assert shown(watched, "Retries")["redeliveries"] == lapsed > 0


def test_the_pass_rates_are_the_sweep_files_under_tame_names(watched):
    right = {}
    for cell, model in {"1-dear-one-b-x-b": "org/dear", "2-org-free": "org/free"}.items():
        passes = defaultdict(lambda: defaultdict(list))
        for run in runs_in(watched.file, model):
            passes["baseline"][run.problem].append(run.attempts[0].grade.plus)
            passes["harness"][run.problem].append(run.attempts[run.chosen - 1].grade.plus)
        right |= {f"{arm} {cell}": fmean(map(fmean, its.values())) for arm, its in passes.items()}
        gain = 100 * (right[f"harness {cell}"] - right[f"baseline {cell}"])
        assert shown(watched, "What the harness adds")[cell] == pytest.approx(gain)
    assert shown(watched, "Baseline against harness") == pytest.approx(right)


def test_failures_show_until_they_are_rerun(watched):
    at = watched.broken_at
    assert len(runs_in(watched.broken)) == 60
    assert shown(watched, "Done", at) == {"Done": 60 / 64}
    assert shown(watched, "Outcomes", at)["failed"] == 4
    assert +Counter(shown(watched, "Failed runs by cause", at)) == {"refused": 4}
    assert shown(watched, "Failed shards", at) == {"Failed shards": 1}
    assert shown(watched, "Failed shards", at, "org/free") == {"Failed shards": 0}
    firing = 'ALERTS{alertname="FailedShards", alertstate="firing"}'
    assert watched.prometheus.points(firing, watched.began, watched.ended + 1)
    assert shown(watched, "Failed shards") == {"Failed shards": 0}
    assert shown(watched, "Done") == {"Done": 1}


def test_a_slow_model_shows_as_the_limit(watched):
    def word(name, title, at):
        its = panel(name, title)
        code = watched.prometheus.value(filled(its["targets"][0]["expr"], sweep=watched.sweep), at)
        return its["fieldConfig"]["defaults"]["mappings"][0]["options"][f"{code:g}"]["text"]

    assert word("cluster", "The limit", watched.held_at) == "The model"
    assert word("sweep", "State", watched.held_at) == "running"
    assert word("sweep", "State", watched.ended) == "finished"
    left = 'evalmill_endpoint_runs_left{endpoint="gpu"}'
    unfinished = 'evalmill_sweep_runs{state=~"running|waiting"}'
    values = [watched.prometheus.value(each, watched.held_at) for each in (left, unfinished)]
    assert values[0] == values[1] > 0


def test_prometheus_follows_workers_as_they_come_and_go(watched):
    prometheus, workers = watched.prometheus, 'up{job="evalmill-worker"}'
    until(lambda: len(prometheus.values(f"max_over_time({workers}[1h]) == 1")) == 2, "both workers")

    def scraped():
        targets = prometheus.ask("targets")["activeTargets"]
        return [each["health"] for each in targets if each["labels"]["job"] == "evalmill-worker"]

    until(lambda: scraped() == ["up"], "the killed worker to be dropped")


def test_promtool_finds_no_fault_in_either_page(watched):
    for page in pages(watched):
        promtool("check", "metrics", given=page)


def test_the_manual_lists_each_metric_and_the_rules_use_no_other(watched):
    exposed = set(re.findall(r"^# TYPE (evalmill_\w+)", "\n".join(pages(watched)), re.MULTILINE))
    manual = (ROOT / "docs/metrics.md").read_text()
    assert set(re.findall(r"^\| `(evalmill_\w+)`", manual, re.MULTILINE)) == exposed
    rules = (FOLDER / "prometheus/alerts.yml").read_text()
    used = rules + (FOLDER / "json/cluster.json").read_text()
    assert {re.sub("_(bucket|sum)$", "", n) for n in re.findall(r"evalmill_\w+", used)} <= exposed


def test_a_new_scheduler_has_the_same_counts_until_the_sweeps_series_go(watched, tmp_path):
    cluster = watched.cluster
    link = Link(Broker(cluster.env["EVALMILL_REDIS_URL"], "unused"), "another", cluster.lease)
    scheduler = Scheduler(link, read_endpoints(cluster.endpoints), cluster.lease)
    sweep = scheduler.add(watched.sweep, shutil.copyfile(watched.file, tmp_path / "copy.db"))
    registry = metrics.scheduler_registry(scheduler)

    def samples():
        every = (sample for family in registry.collect() for sample in family.samples)
        return [sample for sample in every if "sweep" in sample.labels]

    sweep.changed = time.monotonic()
    tokens = sum(sample.value for sample in samples() if sample.name == "evalmill_tokens_total")
    assert tokens == sum(shown(watched, "Tokens").values())
    sweep.changed -= LINGER_SECONDS
    assert samples() == []
    sweep.writer.rest()
