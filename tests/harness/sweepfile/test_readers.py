"""Readers and the writer at one file, and what they leave in its folder."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from evalmill.errors import EvalmillError, InputError
from evalmill.sweepfile import SweepReader, write_sweep
from evalmill.sweepfile.records import RunId
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.protocol.messages import Failed
from tests.release import stored
from tests.support.made_sweeps import make_info
from tests.support.memory_cluster import MemoryCluster
from tests.support.needs import need_program


@contextmanager
def another_program(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN")
        before = db.execute("SELECT * FROM runs").fetchall()
        yield
        assert db.execute("SELECT * FROM runs").fetchall() == before


@pytest.fixture(params=[another_program, SweepReader])
def reading(request):
    return request.param


@pytest.fixture
def cluster(tmp_path):
    made = MemoryCluster(tmp_path)
    yield made
    made.scheduler.close()


def at_rest(cluster, state):
    """The sweep "a", with its file closed."""
    sweep = cluster.submit("a")
    worker = cluster.join(capacity=4)
    if state == "failed":
        worker.send(Failed(worker.take()[0].id, "server_down", ""))
    if state == "paused":
        sweep.pause()
        cluster.kill(worker)
    else:
        cluster.finish("a", worker)
        cluster.kill(worker)
    cluster.restart()
    assert list(cluster.folder.iterdir()) == [cluster.path("a")]
    return cluster.scheduler.catalogue.get("a")


@pytest.mark.parametrize("state", ["paused", "failed"])
def test_a_sweep_goes_on_under_a_reader_which_takes_the_log_with_it(cluster, reading, state):
    sweep = at_rest(cluster, state)
    with reading(cluster.path("a")):
        sweep.resume(sweep.setup.budget) if state == "paused" else sweep.rerun()
        assert cluster.status("a").state == "running"
        cluster.finish("a", cluster.join())
        cluster.scheduler.close()
    assert list(cluster.folder.iterdir()) == [cluster.path("a")]
    assert len(cluster.stored("a")[1]) == 4


def test_a_sweep_is_cancelled_under_a_reader(cluster, reading):
    sweep = at_rest(cluster, "paused")
    with reading(cluster.path("a")):
        sweep.cancel()
    assert cluster.stored("a")[0].state == "cancelled"


@pytest.mark.parametrize("finished", [False, True])
def test_a_sweep_grows_under_a_reader(cluster, reading, finished):
    cluster.submit("a")
    if finished:
        cluster.finish("a", worker := cluster.join())
        cluster.kill(worker)
    cluster.scheduler.close()
    with reading(cluster.path("a")):
        cluster.submit("a", problems=6)
        cluster.finish("a", cluster.join())
    assert len(cluster.stored("a")[1]) == 6


@pytest.mark.parametrize("state", ["paused", "finished"])
def test_a_file_is_copied_under_a_reader(cluster, reading, state, tmp_path_factory):
    sweep, copy = at_rest(cluster, state), tmp_path_factory.mktemp("copy") / "a.db"
    with reading(cluster.path("a")):
        sweep.writer.use_log()
        with SweepReader(cluster.path("a")) as reader:
            reader.copy_to(copy)
    with SweepReader(copy) as reader:
        assert reader.info.state == state


def test_only_the_first_write_to_a_file_of_the_first_release_waits_for_readers(tmp_path, reading):
    writer = SweepWriter(stored.sweep_file("half-done", tmp_path))
    writer.patience = 0
    refusal = r"half-done\.db: another program has locked .* close it"
    with reading(writer.path), pytest.raises(InputError, match=refusal), writer.transaction():
        pass
    with writer.transaction():
        pass
    writer.rest()
    with reading(writer.path), writer.transaction():
        writer.reopen([1])
    writer.rest()


@pytest.mark.parametrize("state", ["paused", "failed", "finished"])
def test_a_copy_of_the_one_file_is_read_in_a_read_only_folder(cluster, state, tmp_path_factory):
    at_rest(cluster, state)
    folder = tmp_path_factory.mktemp("read-only")
    copy = shutil.copy(cluster.path("a"), folder)
    # Root would not notice a `chmod`.
    jail = [need_program("bwrap"), "--dev-bind", "/", "/", "--ro-bind", folder, folder]
    code = "from evalmill.sweepfile import SweepReader as R; r = R(sys.argv[1])"
    code += "; print(len(list(r.runs(r.cells()[0]))))"
    printed = subprocess.check_output([*jail, sys.executable, "-c", f"import sys; {code}", copy])
    assert json.loads(printed) == {"paused": 0, "failed": 3, "finished": 4}[state]


def test_anothers_file_is_read_without_a_trace_and_never_while_it_changes(cluster, monkeypatch):
    sweep = at_rest(cluster, "paused")
    os.utime(cluster.path("a"), (0, 0))
    monkeypatch.setattr(os, "access", lambda *_: False)
    with SweepReader(cluster.path("a")) as reader:
        assert len(reader.cells()) == 1
        assert list(cluster.folder.iterdir()) == [cluster.path("a")]
        sweep.cancel()
        sweep.writer.rest()
        with pytest.raises(EvalmillError, match="changed while it was being read"):
            reader.cells()


def test_a_reader_of_a_file_that_was_set_aside_leaves_the_new_ones_log_alone(tmp_path):
    def begun():
        write_sweep(path, make_info(), [], [])
        writer = SweepWriter(path)
        with writer.transaction():
            writer.dispatch(RunId(1, "T/0", 0))
        return writer

    path = tmp_path / "a.db"
    begun().rest()
    with SweepReader(path):
        for ending in ("", "-wal", "-shm"):
            (tmp_path / f"a.db{ending}").rename(tmp_path / f"a.1.db{ending}")
        writer = begun()
    assert (tmp_path / "a.db-wal").stat().st_size
    writer.rest()
