import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill_scheduler.dispatch.live_sweep import WrongState


@pytest.fixture
def worker(cluster):
    """Four runs of the sweep `a` are done, and `aside` has a copy from before them."""
    cluster.submit("a", problems=40)
    cluster.restart()
    (cluster.folder / "aside").mkdir()
    cluster.scheduler.sweeps["a"].writer.rest()
    shutil.copy(cluster.path("a"), cluster.path("aside/backup"))
    made = cluster.join(capacity=4)
    made.work()
    cluster.run()
    return made


def delete(cluster):
    cluster.path("a").unlink()


def delete_with_its_logs(cluster):
    for path in cluster.folder.glob("a.db*"):
        path.unlink()


def replace(cluster):
    shutil.copy(cluster.path("aside/backup"), cluster.path("aside/next"))
    cluster.path("aside/next").rename(cluster.path("a"))


def copy_in_place(cluster):
    """A second later by the file's clock, whose tick can be longer than this test."""
    later = cluster.path("a").stat().st_mtime + 1
    shutil.copyfile(cluster.path("aside/backup"), cluster.path("a"))
    os.utime(cluster.path("a"), (later, later))


def overwrite(cluster):
    cluster.scheduler.sweeps["a"].writer.db.execute("PRAGMA wal_checkpoint")
    cluster.run()
    copy_in_place(cluster)


def overwrite_with_noise(cluster):
    cluster.path("a").write_bytes(b"noise" * 100_000)


@pytest.mark.parametrize(
    "harm", [delete, delete_with_its_logs, replace, overwrite, overwrite_with_noise]
)
def test_a_sweep_that_loses_its_file_stops_and_goes_on_from_a_backup(cluster, worker, harm):
    held = worker.take()
    harm(cluster)
    cluster.run(2)
    status = cluster.status("a")
    assert (status.state, cluster.causes("a"), status.runs.running) == ("damaged", ["damaged"], 0)
    assert str(cluster.path("a")) in status.obstacles[0].detail
    assert (cluster.link.tickets, worker.reply.revoked) == ({}, tuple(each.id for each in held))
    worker.work()
    cluster.submit("sound")
    assert {ticket.sweep for ticket in cluster.finish("sound", worker)} == {"sound"}
    assert cluster.status("a").state == "damaged"

    if harm not in (replace, overwrite):
        shutil.copyfile(cluster.path("aside/backup"), cluster.path("a"))
    assert cluster.data.resume("a", {}).runs.done == 0
    assert len(cluster.finish("a", worker)) == len(cluster.stored("a")[1]) == 40


def test_a_file_that_was_moved_away_has_all_that_was_recorded(cluster, worker):
    cluster.path("a").rename(cluster.path("aside/moved"))
    cluster.run(2)
    assert len(cluster.stored("aside/moved")[1]) == 4
    with pytest.raises(WrongState, match="is gone"):
        cluster.data.resume("a", {})
    cluster.path("aside/moved").rename(cluster.path("a"))
    assert cluster.data.resume("a", {}).state == "running"
    assert len(cluster.finish("a", worker)) == 36


def test_a_reader_only_delays_the_folding_of_a_moved_files_log(cluster, worker):
    with SweepReader(cluster.path("a")):
        worker.work()
        cluster.run()
        cluster.path("a").rename(cluster.path("aside/moved"))
        cluster.run()
        with pytest.raises(WrongState, match="still being read"):
            cluster.data.resume("a", {})
    cluster.run()
    assert len(cluster.stored("aside/moved")[1]) == 8


def test_the_log_of_a_sweep_that_ended_under_a_reader_stays_with_its_file(cluster, worker):
    with SweepReader(cluster.path("a")):
        cluster.finish("a", worker)
        cluster.run(2)
        cluster.path("a").rename(cluster.path("aside/moved"))
        replace(cluster)
        cluster.run(2)
    cluster.run(2)
    assert len(cluster.stored("aside/moved")[1]) == 40
    assert cluster.data.resume("a", {}).runs.done == 0


def test_the_log_is_folded_in_after_a_reader_that_cannot_do_so(cluster, worker):
    with closing(sqlite3.connect(f"{cluster.path('a').as_uri()}?mode=ro", uri=True)) as db:
        db.executescript("BEGIN; SELECT count(*) FROM runs")
        cluster.finish("a", worker)
        cluster.run(2)
    cluster.run(2)
    shutil.copy(cluster.path("a"), cluster.path("aside/copy"))
    assert len(cluster.stored("aside/copy")[1]) == 40


def test_the_last_results_do_not_finish_a_sweep_without_a_file(cluster):
    cluster.submit("a", problems=2)
    cluster.join().work()
    delete(cluster)
    cluster.run()
    assert cluster.status("a").state == "damaged"


def test_a_sweep_whose_file_lacks_recorded_runs_does_not_finish(cluster):
    cluster.submit("a", problems=2)
    worker = cluster.join(capacity=1)
    worker.work()
    cluster.run()
    with closing(sqlite3.connect(cluster.path("a"), isolation_level=None)) as db:
        db.execute("DELETE FROM runs WHERE state = 'done'")
    worker.work()
    cluster.run()
    assert "lacks runs" in cluster.status("a").obstacles[0].detail


def test_another_sweeps_file_is_not_taken_for_its_own(cluster, worker):
    cluster.submit("b", text='name = "b"\nbenchmark = "toy"\n[model]\nname = "m"\nendpoint = "gpu"')
    with cluster.data.snapshot("b") as copy:
        copy.rename(cluster.path("a"))
    with pytest.raises(WrongState, match="holds another sweep"):
        cluster.data.resume("a", {})


def test_an_earlier_copy_is_noticed_while_the_sweep_is_paused(cluster, worker):
    cluster.scheduler.sweeps["a"].pause()
    cluster.run(2)
    copy_in_place(cluster)
    assert cluster.status("a").state == "damaged"


def test_other_programs_may_touch_the_file_and_fold_its_log(cluster, worker):
    with closing(sqlite3.connect(cluster.path("a"))) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    cluster.run()
    with SweepReader(cluster.path("a")):
        assert len(cluster.finish("a", worker)) == 36
        cluster.run()
    cluster.run()
    cluster.path("a").touch()
    assert (cluster.status("a").state, len(cluster.stored("a")[1])) == ("finished", 40)


def test_a_backup_brings_back_a_sweep_that_was_deleted(cluster, worker):
    cluster.data.delete("a", force=True)
    cluster.run()
    cluster.path("a").write_text("half a copy")
    with pytest.raises(WrongState, match="cannot use"):
        cluster.data.resume("a", {})
    shutil.copyfile(cluster.path("aside/backup"), cluster.path("a"))
    assert cluster.data.resume("a", {}).state == "running"
    assert len(cluster.finish("a", worker)) == 40


def test_deleting_a_sweep_leaves_its_moved_file_whole(cluster, worker):
    cluster.path("a").rename(cluster.path("aside/moved"))
    cluster.data.delete("a", force=True)
    assert len(cluster.stored("aside/moved")[1]) == 4


def test_a_restored_sweep_finishes_though_its_new_budget_was_refused(cluster, worker):
    cluster.path("a").rename(cluster.path("aside/moved"))
    cluster.run(2)
    cluster.path("aside/moved").rename(cluster.path("a"))
    with pytest.raises(InputError, match="needs prices"):
        cluster.data.resume("a", {"dollars": 5})
    assert len(cluster.finish("a", worker)) == 36
