"""Against W&B's offline mode, whose records are read back, and a stand-in for its server."""

import json
import struct
from pathlib import Path

import pytest

from tests.support.checkpoints import checkpoint_cell, save_checkpoint
from tests.support.in_process import evalmill
from tests.support.made_sweeps import save

pytestmark = pytest.mark.slow

SCORE, STEP = "evalmill/humaneval_plus/pass_at_1", "evalmill/step"
KEY = "0123456789" * 4
_BLOCK, _HEADER = 32768, 7


def records(kind):
    """Of every offline run here, oldest first. The files are in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    for path in sorted(Path("wandb").glob("offline-run-*/*.wandb")):
        data, at, pieces = path.read_bytes(), _HEADER, b""
        while at + _HEADER <= len(data):
            if (left := -at % _BLOCK) < _HEADER:
                at += left
            _, size, part = struct.unpack_from("<IHB", data, at)
            pieces += data[at + _HEADER : (at := at + _HEADER + size)]
            if part in (1, 4):
                record, pieces = Record.FromString(pieces), b""
                if record.WhichOneof("record_type") == kind:
                    yield getattr(record, kind)


def history():
    return [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in row.item}
        for row in records("history")
    ]


def track(*paths):
    return evalmill("report", *paths, "--json", "--track", "wandb")


def test_checkpoints_in_any_order_make_one_curve_with_each_point_once(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "ours")
    late = save_checkpoint(tmp_path, 2000, 10)
    early = save(tmp_path / "early.db", checkpoint_cell(1000, ["P P"] * 5 + ["t t"] * 15))
    track(late)
    done = track(early, late)
    assert "Logged 1 point to W&B, run policy (ours/" in done.stderr
    rows, board = history(), json.loads(done.stdout)["leaderboard"]
    assert [(row[STEP], row[SCORE]) for row in rows] == [(2000, 0.5), (1000, 0.25)]
    intervals = [(row[f"{SCORE}_low"], row[f"{SCORE}_high"]) for row in rows]
    assert intervals == [(each["low"], each["high"]) for each in board]
    assert rows[1]["evalmill/humaneval_plus/warning_truncated"] == 30
    assert "Raise max_tokens" in rows[1]["evalmill/humaneval_plus/note"]
    axes = {each.name: each.step_metric for each in records("metric")}
    assert {axes[key] for row in rows for key in row if key != STEP and key[0] != "_"} == {STEP}
    runs = list(records("run"))
    assert len({each.run_id for each in runs}) == 1
    assert {(each.project, each.display_name) for each in runs} == {("ours", "policy")}


def test_the_trainings_run_id_is_used_and_its_process_and_sweep_are_not(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "training")
    monkeypatch.setenv("WANDB_SWEEP_ID", "search")
    monkeypatch.setenv("WANDB_SERVICE", f"3-1-unix-{tmp_path}/gone")
    track(save_checkpoint(tmp_path, 1000, 5))
    (run,) = records("run")
    assert (run.run_id, run.display_name, run.sweep_id) == ("training", "", "")
    assert [item.key for item in run.config.update if item.key != "_wandb"] == []
    assert [(row[STEP], row[SCORE]) for row in history()] == [(1000, 0.25)]


@pytest.fixture
def online(server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_BASE_URL", f"http://{server.address}")
    return server


def test_without_a_login_there_is_a_warning_and_no_prompt(online, tmp_path):
    done = track(save_checkpoint(tmp_path, 1000, 5))
    assert "could not log to W&B: No API key" in done.stderr
    assert "--track wandb" in done.stderr
    assert not list(Path("wandb").glob("evalmill/*"))


def having(online, monkeypatch, state):
    """The server knows the run "training" in that state, or with None does not."""
    run = state and {"id": "x", "name": "training", "state": state, "config": "{}", "projectId": 1}
    owner = {"name": "evalmill", "entity": {"name": "me"}}
    data = {
        "viewer": {"id": "me", "entity": "me", "username": "me"},
        "project": {"run": run},
        "upsertBucket": {"bucket": {"id": "x", "name": "training", "project": owner}},
    }
    online.answer = lambda _: (200, {"data": data})
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_RUN_ID", "training")


def test_a_running_training_is_joined_only_in_shared_mode(online, tmp_path, monkeypatch):
    having(online, monkeypatch, "running")
    path = save_checkpoint(tmp_path, 1000, 5)
    assert "The run training is still running" in track(path).stderr
    assert not any("mutation" in each for each in online.asked)
    monkeypatch.setenv("WANDB_MODE", "shared")
    assert "Logged 1 point" in track(path).stderr
    assert any("wandb-history" in each and SCORE in each for each in online.asked)
    assert not any('"complete"' in each for each in online.asked)


@pytest.mark.parametrize(("state", "code"), [(None, 0), ("failed", 1)])
def test_a_run_that_is_not_running_ends_as_it_did(online, tmp_path, monkeypatch, state, code):
    having(online, monkeypatch, state)
    assert "Logged 1 point" in track(save_checkpoint(tmp_path, 1000, 5)).stderr
    (last,) = (json.loads(each) for each in online.asked if '"complete"' in each)
    assert last["exitcode"] == code
