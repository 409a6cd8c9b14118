"""A real sweep's candidates and calls, on their way through `download`, `export` and `grade`."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import httpx
import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.sweepfile import SweepReader
from tests.support.cluster import DIRECT, Cluster, free_port
from tests.support.in_process import evalmill, report_json
from tests.support.installing import write_distribution
from tests.support.scripted_model import Answer, ScriptedModel
from tests.support.seeded_model import seeded_script

pytestmark = pytest.mark.slow

PLUGINS = """
from evalmill import ask

def muse(toolbox):
    advice = toolbox.ask_once("advice", f"Advise on {toolbox.task_id}.")

    async def repair(request):
        why = await ask(toolbox.plain_model(), f"Explain: {request.attempt.output}", name="why")
        said = [request.task, request.attempt.output, f"{advice().text} {why.text} {request.task}"]
        return [{"role": r, "content": c} for r, c in zip(("user", "assistant", "user"), said)]

    return repair

def ballot(toolbox):
    async def select(replies):
        vote = await ask(toolbox.plain_model(), "Vote on " + "\\n".join(replies), name="vote")
        return [number == int(vote.text) for number, _ in enumerate(replies)]

    return select

def twice(model):
    async def agent(prompt):
        await ask(model, f"Plan: {prompt}", name="plan")
        return await ask(model, prompt)

    return agent
"""
POINTS = {"strategies.muse": "kept:muse", "selectors.ballot": "kept:ballot"}
SWEEP = """
benchmark = "starter"
limit = 3
samples = 2
[[model]]
label = "bare"
name = "scripted"
endpoint = "gpu"
prices = { prompt = 1, completion = 2 }
[[model]]
label = "wrapped"
name = "scripted"
endpoint = "gpu"
agent = "twice"
prices = { prompt = 1, completion = 2 }
[[helper]]
label = "big"
name = "large"
endpoint = "gpu"
prices = { prompt = 1, completion = 2 }
[[harness]]
label = "muse"
candidates = 3
max_attempts = 2
repair = "muse"
select = "ballot"
[[harness]]
label = "best-of"
candidates = 2
max_attempts = 2
repair = { name = "best-of", own = 1, models = ["big"] }
validators = ["base-tests", { name = "judge", rubric = "Tidy." }]
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder, solve = (
        tmp_path_factory.mktemp("kept"),
        seeded_script(load_benchmark("starter").problems),
    )
    write_distribution(folder / "site", "kept", POINTS | {"agents.twice": "kept:twice"})
    (folder / "site/kept.py").write_text(PLUGINS)
    (folder / "kept.toml").write_text(SWEEP)
    billed, port = Counter(), free_port()

    def script(request):
        words = {"Advise": "Mind the ends.", "Explain": "It raises.", "Vote": "1", "Plan": "Think."}
        text = next((to for word, to in words.items() if request.prompt.startswith(word)), None)
        text = text or ('{"issues": []}' if "rubric" in request.prompt else solve(request))
        billed.update(prompt=len(request.prompt), completion=len(text))
        return Answer(text, usage=(len(request.prompt), len(text)))

    with (
        ScriptedModel(script, models=("scripted", "large")) as model,
        Cluster(folder, lease=60) as cluster,
    ):
        cluster.env["PYTHONPATH"] = str(folder / "site")
        cluster.register(model.url)
        cluster.start(1, "--metrics-port", port)
        submitted = cluster.command("submit", "kept.toml")
        assert submitted.returncode == 0, submitted.stderr
        (summary,) = cluster.client.sweeps()
        file = cluster.finish(summary.id)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", **DIRECT).text
    return SimpleNamespace(file=file, billed=billed, metrics=metrics)


def exported(file, *flags):
    return [json.loads(line) for line in evalmill("export", file, *flags).stdout.splitlines()]


def runs_in(file):
    with SweepReader(file) as reader:
        return [run for cell in reader.cells() for run in reader.runs(cell)]


def test_the_rows_less_what_they_borrowed_are_the_servers_bill(sweep):
    rows = exported(sweep.file)
    for kind, billed in sweep.billed.items():
        borrowed = sum(row[f"borrowed_{kind}_tokens"] for row in rows)
        assert borrowed > 0
        assert sum(row[f"{kind}_tokens"] for row in rows) - borrowed == billed
    dollars = (sweep.billed["prompt"] + 2 * sweep.billed["completion"]) / 1e6
    assert sum(row["cost"] - row["borrowed_cost"] for row in rows) == pytest.approx(dollars)


def test_every_kind_of_call_is_exported_with_its_texts(sweep):
    calls = exported(sweep.file, "--calls")
    found = {(each["node"], each["name"], each["reply"]) for each in calls}
    assert found >= {
        ("Prepare", "advice", "Mind the ends."),
        ("Repair", "why", "It raises."),
        ("Generate", "plan", "Think."),
        ("Select", "vote", "1"),
    }
    assert any(each["name"] == "judge" and "Tidy." in each["prompt"] for each in calls)
    assert all(each["call_prompt_tokens"] > 0 and each["prompt"] for each in calls)
    assert any(each["discarded"] and each["helper"] == "large" for each in calls)
    assert sum(each["name"] == "advice" and not each["borrowed"] for each in calls) == 6


def test_a_copy_that_is_graded_again_keeps_them(sweep, tmp_path):
    evalmill("grade", sweep.file, "--out", tmp_path / "again.db", "--sandbox", "local")
    before = runs_in(sweep.file)
    assert all(run.steered and run.attempts[-1].candidate > 1 for run in before)
    assert runs_in(tmp_path / "again.db") == before


def test_exported_answers_grade_to_the_cells_own_scores(sweep, tmp_path):
    cell, samples = report_json(sweep.file)["cells"][0], tmp_path / "samples.jsonl"
    for side, flags in {"harness": (), "baseline": ("--baseline",)}.items():
        evalmill(
            "export", sweep.file, "--cell=1", "--format=evalplus-samples", "--out", samples, *flags
        )
        graded = tmp_path / f"{side}.db"
        evalmill("grade", samples, "--benchmark=starter", "--sandbox=local", "--out", graded)
        (again,) = report_json(graded)["cells"]
        assert again["baseline"]["plus"]["pass@1"] == cell[side]["plus"]["pass@1"]


def test_the_workers_metrics_time_the_new_nodes(sweep):
    counts = dict(re.findall(r'node_duration_seconds_count{node="(\w+)"} (\S+)', sweep.metrics))
    assert float(counts["Prepare"]) > 0
    assert float(counts["Select"]) > 0
