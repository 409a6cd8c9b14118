"""Against a real MLflow store. Only tests of the commands pay for the tracker's own process."""

import json
import re
import shlex
import socket

import psutil
import pytest

from evalmill.analysis.leaderboard import read_scores
from evalmill_cli.tracking import sending
from evalmill_cli.tracking.points import curves_of
from tests.support import cluster
from tests.support.checkpoints import checkpoint_cell, save_checkpoint, solving
from tests.support.in_process import evalmill
from tests.support.made_sweeps import HOSTILE, save
from tests.support.needs import ROOT, need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import seeded_script
from tests.support.served_cluster import READ, served_cluster

pytestmark = pytest.mark.slow

SCORE = "evalmill/humaneval_plus/pass_at_1"


class Store:
    def __init__(self, uri, experiment):
        from mlflow import MlflowClient

        self.client, self.experiment = MlflowClient(uri), experiment

    def runs(self):
        found = self.client.get_experiment_by_name(self.experiment)
        return self.client.search_runs([found.experiment_id])

    def curve(self, run, key=SCORE):
        history = self.client.get_metric_history(run.info.run_id, key)
        return sorted((each.step, each.value) for each in history)


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"


@pytest.fixture
def store(uri, monkeypatch, request):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    return Store(uri, request.node.name)


def log(*paths):
    from evalmill_cli.tracking import to_mlflow

    cells = [each for path in paths for each in read_scores(path)]
    return [added for _, added in to_mlflow.log(curves_of(cells, pytest.fail))]


def test_checkpoints_in_any_order_make_one_curve_with_each_point_once(store, tmp_path):
    paths = [save_checkpoint(tmp_path, step, step // 200, 1) for step in (3000, 1000, 2000)]
    assert [log(paths[0]), log(paths[1]), log(paths[0])] == [[3], [3], [0]]
    page = (ROOT / "docs/tracking.md").read_text()
    command = shlex.split(re.search(r"(?m)^evalmill (report .*)", page)[1].partition("#")[0])
    assert command[:2] == ["report", "step-*.db"]
    done = evalmill("report", *paths, "--json", *command[2:])
    assert "Logged 3 points to MLflow, run policy" in done.stderr
    (run,) = store.runs()
    assert (run.info.run_name, run.info.status) == ("policy", "FINISHED")
    assert run.data.params["temperature"] == "0.2"
    assert store.curve(run) == [(1000, 0.25), (2000, 0.5), (3000, 0.75)]
    board = json.loads(done.stdout)["leaderboard"]
    for key in ("low", "high"):
        expected = sorted((each["step"], each["scores"]["humaneval+"][key]) for each in board)
        assert store.curve(run, f"{SCORE}_{key}") == expected


def test_a_folder_is_a_store_too(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "my runs")
    evalmill("report", save_checkpoint(tmp_path, 1000, 5), "--track", "mlflow")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    store = Store((tmp_path / "my runs").as_uri(), "evalmill")
    assert store.curve(*store.runs()) == [(1000, 0.25)]


def test_the_trainings_own_run_gets_the_points_and_goes_on(store, tmp_path, monkeypatch):
    experiment = store.client.create_experiment(store.experiment)
    training = store.client.create_run(experiment, run_name="grpo").info.run_id
    store.client.log_param(training, "temperature", "1.0")
    monkeypatch.setenv("MLFLOW_RUN_ID", training)
    log(save_checkpoint(tmp_path, 1000, 5))
    (run,) = store.runs()
    assert (run.info.run_name, run.info.status, run.info.end_time) == ("grpo", "RUNNING", None)
    assert (store.curve(run), run.data.params) == ([(1000, 0.25)], {"temperature": "1.0"})


def test_a_cell_gets_its_score_once_it_is_complete(store, tmp_path):
    log(save(tmp_path / "a.db", checkpoint_cell(7, ["P P", "P"])))
    (run,) = store.runs()
    assert run.data.metrics == {}
    assert run.data.tags["evalmill/humaneval_plus/note/7"] == "It has only 3 of its 4 runs."
    log(save(tmp_path / "b.db", checkpoint_cell(7, ["P P", "P w"])))
    (run,) = store.runs()
    assert store.curve(run) == [(7, 0.75)]
    assert "evalmill/humaneval_plus/note/7" not in run.data.tags


def test_warnings_and_any_name_are_taken(store, tmp_path):
    cell = checkpoint_cell(None, ["t t"] * 20, HOSTILE, label=f"' or 1=1 {HOSTILE}")
    log(save(tmp_path / "a.db", cell))
    (run,) = store.runs()
    (key,) = (each for each in run.data.metrics if each.endswith("/warning_truncated"))
    assert store.curve(run, key) == [(0, 40)]
    assert "Raise max_tokens" in run.data.tags[key.replace("warning_truncated", "note/0")]


def test_of_two_that_make_the_run_at_once_the_later_gives_way(store, tmp_path, monkeypatch):
    create = type(store.client).create_run

    def after_another(client, *arguments, **keywords):
        create(client, *arguments, **keywords, start_time=1)
        return create(client, *arguments, **keywords)

    monkeypatch.setattr(type(store.client), "create_run", after_another)
    log(save_checkpoint(tmp_path, 1000, 5))
    (run,) = store.runs()
    assert (run.info.start_time, store.curve(run)) == (1, [(1000, 0.25)])


def test_watch_logs_a_clusters_sweep(store, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALMILL_TOKEN", READ)
    with served_cluster(tmp_path / "data") as served:
        served.start("toy-1", more="step = 30\n")
        served.finish("toy-1", served.join(), letters=lambda ticket: "P")
        done = evalmill("watch", "toy-1", "--url", served.url, "--json", "--track", "mlflow")
    assert json.loads(done.stdout)["state"] == "finished"
    (run,) = store.runs()
    (key,) = (
        each for each in run.data.metrics if re.fullmatch(r"evalmill/toy-\w+/pass_at_1", each)
    )
    assert store.curve(run, key) == [(30, 1.0)]


def test_a_sweep_ends_well_with_one_tracker_down_and_is_logged_later(store, tmp_path):
    need_program("bwrap")
    down = {"MLFLOW_TRACKING_URI": f"http://me:hunter2@127.0.0.1:{cluster.free_port()}"}
    with ScriptedModel(seeded_script()) as model:
        done = cluster.evalmill(
            *("run", "--model-url", model.url, "--benchmark", "starter", "--step", 5),
            *("--out", "a b.db", "--sandbox", "local", "--json"),
            *("--track", "mlflow", "--track", "wandb"),
            env=down,
        )
    assert done.returncode == 0
    assert "warning: could not log to MLflow" in done.stderr
    assert "Logged 1 point to W&B" in done.stderr
    assert not re.search("hunter2|Traceback", done.stderr)
    evalmill(*shlex.split(re.search("To log later: evalmill (.*)", done.stderr)[1]))
    (entry,) = json.loads(done.stdout)["leaderboard"]
    assert store.curve(*store.runs(), "evalmill/starter/pass_at_1") == [(5, entry["average"])]


def test_a_refusal_is_told_without_the_token(server, tmp_path, monkeypatch):
    server.answer = lambda _: (403, {"error_code": "PERMISSION_DENIED", "message": "No t0ken-1"})
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{server.address}")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken-1")
    done = evalmill("report", save_checkpoint(tmp_path, 1, 1), "--track", "mlflow")
    assert "No ***" in done.stderr


def test_a_tracker_that_hangs_is_given_up_and_leaves_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "SECONDS", 1.0)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "9999")
    path = save(tmp_path / "a.db", checkpoint_cell(1, solving(1)))
    before = set(psutil.Process().children(recursive=True))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{mute.getsockname()[1]}")
        done = evalmill("report", path, "--track", "mlflow")
    assert "could not log to MLflow: No answer in 1 s." in done.stderr
    assert done.stdout == evalmill("report", path).stdout
    assert set(psutil.Process().children(recursive=True)) <= before
