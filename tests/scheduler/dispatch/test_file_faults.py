import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

from evalmill.sweepfile import connection, schema
from evalmill_scheduler.dispatch.live_sweep import WrongState
from evalmill_scheduler.protocol.messages import Released
from tests.support.memory_cluster import finished, replied


@contextmanager
def another_program(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)
        yield


@pytest.fixture
def two_sweeps(cluster):
    cluster.submit("hurt", problems=8)
    cluster.submit("sound", problems=8)


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_a_file_that_is_locked_from_the_start_stops_only_its_sweep(cluster, two_sweeps, lock):
    with another_program(cluster.path("hurt"), lock):
        worker = cluster.join(capacity=8)
        assert {ticket.sweep for ticket in cluster.finish("sound", worker)} == {"sound"}
        assert (cluster.causes("hurt"), cluster.scheduler.troubles) == (["file_locked"], {})
    assert len(cluster.finish("hurt", worker)) == 8


def test_what_arrives_while_a_file_is_locked_is_written_afterwards(cluster, two_sweeps):
    worker = cluster.join(capacity=4)
    done, handed_back, slow, _ = held = worker.take()
    assert {ticket.sweep for ticket in held} == {"hurt"}
    with another_program(cluster.path("hurt"), "BEGIN IMMEDIATE"):
        worker.send(replied(done), result := finished(done, "wP"), replied(slow))
        worker.send(reply := replied(handed_back, "paid for"), Released(handed_back.id))
        cluster.run()
        assert (cluster.causes("hurt"), cluster.causes("sound")) == (["file_locked"], [])
        assert worker.reply.halted == ("hurt",)
        assert len(cluster.finish("sound", worker)) == 2 + 8
        assert cluster.stored("hurt")[1] == []
    cluster.run()
    assert (cluster.causes("hurt"), cluster.status("hurt").runs.done) == ([], 3)
    after = {ticket.run: ticket.entries for ticket in cluster.finish("hurt", worker)}
    assert after.keys() & {ticket.run for ticket in held} == {handed_back.run}
    assert after[handed_back.run] == (reply.entry,)
    runs = cluster.stored("hurt")[1]
    assert (result.run in runs, len(runs), cluster.status("hurt").spend.attempts) == (True, 8, 8)


def test_a_resume_just_after_the_lock_ends_loses_nothing(cluster):
    sweep = cluster.submit("a", problems=2)
    worker = cluster.join()
    with another_program(cluster.path("a"), "BEGIN IMMEDIATE"):
        worker.work()
        cluster.run()
    sweep.resume(sweep.setup.budget)
    cluster.run()
    assert (cluster.status("a").state, cluster.status("a").spend.attempts) == ("finished", 2)


def test_a_command_for_a_locked_sweep_is_refused_with_the_reason(cluster):
    sweep = cluster.submit("a")
    with another_program(cluster.path("a"), "BEGIN IMMEDIATE"):
        cluster.join()
        with pytest.raises(WrongState, match="database is locked"):
            sweep.cancel()
    assert cluster.status("a").state == "running"


def test_a_read_only_file_goes_on_once_it_can_be_written(cluster, monkeypatch):
    def read_only(path, **options):
        """What SQLite makes of a write-protected file. Root would not notice a `chmod`."""
        return schema.connect(path, **options | {"write": False})

    cluster.submit("a")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "connect", read_only)
        cluster.restart()
        worker = cluster.join()
        cluster.run()
        assert (cluster.causes("a"), cluster.scheduler.troubles) == (["file_locked"], {})
    assert len(cluster.finish("a", worker)) == 4


@pytest.mark.parametrize(
    "table", ["attempts", "cell_problems", "checkpoints", "meta", "results", "runs", "totals"]
)
def test_a_file_that_lacks_a_table_stops_only_its_sweep(cluster, two_sweeps, table):
    worker = cluster.join(capacity=2)
    with another_program(cluster.path("hurt"), f"DROP TABLE {table}"):
        cluster.finish("sound", worker)
    (obstacle,) = cluster.status("hurt").obstacles
    assert (obstacle.cause, cluster.scheduler.troubles) == ("damaged", {})
    assert f"no such table: {table}" in obstacle.detail
    assert (cluster.status("hurt").runs.running, len(cluster.stored("sound")[1])) == (0, 8)


def test_a_full_disk_is_told_as_one_and_workers_keep_their_results(cluster, two_sweeps):
    worker = cluster.join(capacity=1)
    (ticket,) = worker.take()
    db = cluster.scheduler.sweeps[ticket.sweep].writer.db
    # SQLite raises this to the file's present size, and past it reports a full disk.
    db.execute("PRAGMA max_page_count = 1")
    worker.send(replied(ticket, random.Random(0).randbytes(20_000).hex()), finished(ticket))
    cluster.run(2)
    assert (cluster.causes("hurt"), cluster.causes("sound")) == (["disk"], ["disk"])
    (obstacle,) = cluster.status("sound").obstacles
    assert f"{cluster.path(ticket.sweep)}: its disk is full" in obstacle.detail
    assert worker.reply.recorded == 0
    db.execute("PRAGMA max_page_count = 100000")
    cluster.run()
    assert (cluster.causes("hurt"), worker.reply.recorded) == ([], 1)
    assert cluster.status(ticket.sweep).runs.done == 1
