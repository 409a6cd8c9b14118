"""`report`, `show` and `compare` on a cluster's sweep."""

import json
import tempfile
from pathlib import Path

import pytest

from evalmill_scheduler.client import Client
from tests.support.cluster import free_port
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import make_results, save
from tests.support.served_cluster import FULL, READ, served_cluster

GOOD, BAD = "good-1a2b3c4d", "bad-5e6f7a8b"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_cluster(tmp_path_factory.mktemp("named") / "data") as cluster:
        worker = cluster.join()
        for its_id, name, letters in ((GOOD, "Llama 3.1: good", "P"), (BAD, "worse", "w")):
            cluster.start(its_id, name, problems=12)
            cluster.finish(its_id, worker, letters=lambda ticket, letters=letters: letters)
        for its_id in ("twin-1", "twin-2"):
            cluster.start(its_id, "twin", problems=1)
            cluster.finish(its_id, worker)
        yield cluster


@pytest.fixture(autouse=True)
def cluster(served, tmp_path, monkeypatch):
    """No test may leave a copy of a sweep behind."""
    (copies := tmp_path / "copies").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(copies))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALMILL_URL", served.url)
    monkeypatch.setenv("EVALMILL_TOKEN", FULL)
    Client().download(GOOD, "good.db")
    yield served
    assert list(copies.iterdir()) == []


@pytest.mark.parametrize(
    "command", [("report",), ("report", "--json"), ("report", "--html", "-"), ("show", "3")]
)
def test_the_output_is_that_of_the_sweeps_file(command):
    verb, *rest = command
    shown = evalmill(verb, GOOD, *rest)
    assert shown.stdout == evalmill(verb, "good.db", *rest).stdout != ""
    assert f"Reading {GOOD} from" in shown.stderr


def test_compare_takes_files_and_sweeps_mixed_and_calls_a_sweep_by_its_id():
    Client().download(BAD, "bad.db")
    files = evalmill("compare", "good.db", "bad.db", "--json", "--fail-if-worse", status=5).stdout
    for a, b, names in (
        (GOOD, f"{BAD}:1", (GOOD, BAD)),
        ("good.db:1", BAD, ("good.db", BAD)),
        (f"{GOOD}:1", "bad.db", (GOOD, "bad.db")),
    ):
        shown = evalmill("compare", a, b, "--json", "--fail-if-worse", status=5).stdout
        assert shown == files.replace("good.db", names[0]).replace("bad.db", names[1])
    assert json.loads(files)["worse"]


def test_a_name_or_the_start_of_an_id_will_do():
    assert report_json("Llama 3.1: good") == report_json("good-1") == report_json("good.db")
    by_id = evalmill("compare", GOOD, BAD).stdout
    assert evalmill("compare", "Llama 3.1: good:1", "worse").stdout == by_id
    assert "fits 2 sweeps" in evalmill("compare", "good.db", "twin:1", status=2).stderr


def test_a_running_sweep_is_reported_as_far_as_it_has_come(cluster):
    cluster.start("going")
    assert report_json("going")["cells"][0]["runs"]["done"] == 0
    cluster.run()
    cluster.workers[0].work()
    cluster.run()
    assert report_json("going")["cells"][0]["runs"]["done"] == 4


def test_a_file_wins_over_a_sweep_and_a_folder_does_not():
    save(Path(BAD), make_results(["P"]), name="the file")
    Path(GOOD).mkdir()
    assert [report_json(each)["name"] for each in (BAD, GOOD)] == ["the file", "Llama 3.1: good"]


@pytest.mark.parametrize("mistyped", ["god.db", "out/good", "./good-1a2b3c4d"])
def test_what_looks_like_a_path_is_not_asked_of_the_scheduler(mistyped, monkeypatch):
    monkeypatch.setattr(Client, "status", lambda *_: pytest.fail("the scheduler was asked"))
    for command in (("report",), ("show", "1"), ("compare", "good.db")):
        said = evalmill(command[0], mistyped, *command[1:], status=2).stderr
        assert f"{Path(mistyped)} does not exist. Give" in said


def test_a_word_that_is_neither_says_where_it_was_looked_for(monkeypatch):
    def said(*flags):
        text = evalmill("report", "nothing", *flags, status=2).stderr
        assert "nothing does not exist here, so it was taken for a cluster's sweep" in text
        return text

    assert 'There is no sweep "nothing"' in said()
    assert "No answer came" in said("--url", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("EVALMILL_TOKEN")
    assert "Set EVALMILL_TOKEN" in said()


def test_an_error_names_the_sweep_and_not_its_copy():
    assert f"error: {GOOD} has no problem '99'" in evalmill("show", GOOD, "99", status=2).stderr
    assert f"error: {BAD} has no cell '7'" in evalmill("compare", GOOD, f"{BAD}:7", status=2).stderr


def test_a_damaged_sweep_says_what_became_of_its_file(cluster):
    cluster.start("lost")
    cluster.path("lost").unlink()
    assert "lost.db is gone" in evalmill("report", "lost", status=1).stderr


def test_the_read_token_is_enough(monkeypatch):
    monkeypatch.setenv("EVALMILL_TOKEN", READ)
    assert report_json(GOOD) == report_json("good.db")
