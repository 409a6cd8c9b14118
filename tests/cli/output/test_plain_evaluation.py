"""Nothing that is printed of a sweep with one answer a run speaks of repair."""

import json
import re
import shutil
from pathlib import Path

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.reply import Usage
from evalmill.sweepfile.records import FailedRun
from evalmill_cli.cluster.display import headline
from evalmill_cli.cluster.live_progress import _picture
from evalmill_cli.terminal import stdout
from tests.support.cluster import Cluster
from tests.support.cluster import evalmill as real_evalmill
from tests.support.in_process import evalmill
from tests.support.made_sweeps import in_doubt, make_results, save
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import seeded_script, sweep_toml

OF_REPAIR = re.compile(
    r"harness|baseline|attempt|repair|degraded|accepted|asking again|retr[yi]|at once|fallback"
    r"|\d → \d|[†‡]",
    re.IGNORECASE,
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spoken(*results):
    return {
        word.lower() for each in results for word in OF_REPAIR.findall(each.stdout + each.stderr)
    }


def read_every_way(file, problem):
    other = shutil.copy(file, "copy.db")
    commands = [("show", file, problem, "--all"), ("compare", f"{file}:1", f"{other}:1")]
    commands += [
        (*command, *form)
        for command in (("report", file), ("compare", file, other))
        for form in ((), ("--details",), ("--details", "--markdown"))
    ]
    return [evalmill(*command) for command in commands]


def made_up(attempts):
    """With all that adds a sentence: a failed run, a doubt, cut replies and a subset."""
    fields = {"attempts": attempts, "text": "x = 1", "usage": Usage(60, 700, 0.001)}
    fields |= {"failures": [FailedRun("T/2", 3, "connection", "Hung up.")], "benchmark_size": 9}
    cells = [
        make_results(["P B w t", "P P t t", "w w P"], id=n, label=f"m{n}", **fields) for n in (1, 2)
    ]
    return save(Path("a.db"), *(in_doubt(each, {"T/1": "Its reference fails."}) for each in cells))


def test_no_report_trace_or_comparison_does():
    shown = read_every_way(made_up(attempts=1), "T/0")
    assert not spoken(*shown)
    assert "1 passed only the base tests wrong_answer 2 wrong wrong_answer" in shown[0].words


def test_the_same_outputs_do_where_there_is_repair():
    assert {"attempt", "degraded", "accepted", "†"} <= spoken(*read_every_way(made_up(2), "T/0"))


def test_imported_verdicts_do_not(tmp_path):
    ends = [("pass", "pass"), ("pass", "fail"), ("fail", "fail")]
    results = [{"solution": "", "base_status": base, "plus_status": plus} for base, plus in ends]
    (tmp_path / "m.json").write_text(json.dumps({"eval": {"T/0": results, "T/1": results}}))
    assert not spoken(evalmill("import", "m.json", "--out", "a.db"), *read_every_way("a.db", "T/0"))


@pytest.mark.slow
def test_graded_samples_do_not(tmp_path):
    need_program("bwrap")
    problem = load_benchmark("starter").problems[0]
    lines = [
        {"task_id": problem.task_id, "solution": code} for code in (problem.reference, "x = 1")
    ]
    (tmp_path / "m.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    flags = ("--benchmark", "starter", "--sandbox", "local", "--out", "a.db")
    graded = real_evalmill("grade", "m.jsonl", *flags)
    assert "0.500" in graded.stdout, graded.stderr
    assert not spoken(graded, *read_every_way("a.db", problem.task_id))


@pytest.mark.slow
def test_a_real_sweep_does_not_from_its_dry_run_to_its_report(tmp_path):
    need_program("bwrap")
    with ScriptedModel(seeded_script()) as model, Cluster(tmp_path, lease=10) as cluster:
        toml = sweep_toml(tmp_path, model.url, top="limit = 3")
        toml.write_text(toml.read_text().replace("[harness]", ""))
        ran = real_evalmill("run", toml, "--sandbox", "local", "--out", "a.db")
        assert "pass@1" in ran.stdout, ran.stderr
        shown = [ran, evalmill("run", toml, "--dry-run")]

        cluster.register(model.url)
        cluster.start()
        toml.write_text(toml.read_text().replace(f'url = "{model.url}"', 'endpoint = "gpu"'))
        commands = [("submit", toml), ("watch", "sweep"), ("list",), ("status", "sweep")]
        shown += [evalmill(*command, "--url", cluster.url) for command in commands]
        status = cluster.client.status("sweep")
    assert "Running pass@1" in shown[-1].words
    problem = status.shards[0].first_problem
    assert not spoken(*shown, *read_every_way("a.db", problem))

    two_cells = status.model_copy(update={"cells": status.cells * 2})
    with stdout.capture() as drawn:
        stdout.print(_picture(status), _picture(two_cells))
    assert not OF_REPAIR.findall(drawn.get())
    retrying = [cell.model_copy(update={"max_attempts": 3}) for cell in status.cells]
    assert " → " in headline(status.model_copy(update={"cells": retrying}))
