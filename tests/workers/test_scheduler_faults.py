import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.cluster import free_port, kill, until
from tests.support.seeded_model import outcomes, sweep_toml
from tests.workers.conftest import AT_ONCE

pytestmark = pytest.mark.slow


def let_replies_through(sweep):
    """The requests in flight are answered while nothing can record them."""
    sweep.dam.after += AT_ONCE
    until(lambda: len(sweep.dam.answered) == sweep.dam.after, "the replies")


def test_a_killed_scheduler_loses_no_reply(sweep, cluster):
    sweep.begin()
    kill(cluster.scheduler)
    let_replies_through(sweep)
    until(lambda: "no word from the scheduler" in cluster.log("worker"), "the worker to notice")
    cluster.start_scheduler()
    sweep.ends_undisturbed(repeats=0)


def test_the_whole_cluster_dies_and_the_file_is_enough(sweep, cluster):
    sweep.begin()
    for process in (cluster.scheduler, cluster.workers[0], cluster.redis):
        kill(process)
    cluster.start()
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_a_second_scheduler_is_turned_away(sweep, cluster):
    sweep.begin()
    for data, told in ((None, "is using " + str(cluster.data)), (cluster.folder / "b", "Redis")):
        second = cluster.spawn("second", cluster.scheduler_argv(data, free_port()))
        assert second.wait(60) == 1
        assert told in cluster.log("second")
    assert "Traceback" not in cluster.log("second")
    sweep.ends_undisturbed(repeats=0)


@pytest.mark.parametrize("with_data", [True, False])
def test_redis_restarts(sweep, cluster, with_data):
    sweep.begin(1, "--runs", 16)
    if with_data:
        cluster.store.save()
    kill(cluster.redis)
    sweep.wait_for_obstacle("redis_down")
    let_replies_through(sweep)
    cluster.start_redis()
    sweep.ends_undisturbed(repeats=0)


def test_redis_is_wiped_while_it_runs(sweep, cluster):
    sweep.begin(1, "--runs", 16)
    cluster.store.flushall()
    sweep.ends_undisturbed(repeats=0)


def test_redis_fills_up(sweep, cluster):
    sweep.begin()
    cluster.store.config_set("maxmemory", 1)
    sweep.wait_for_obstacle("redis_full")
    let_replies_through(sweep)
    assert cluster.client.status(sweep.id).spend.attempts == len(sweep.recorded)
    cluster.store.config_set("maxmemory", 0)
    sweep.ends_undisturbed(repeats=0)


def test_the_schedulers_disk_is_full(sweep, cluster):
    cluster.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", str(cluster.data)]
    plain_argv = cluster.scheduler_argv
    # A small disk that only the scheduler sees, and that goes with it.
    inside = ["unshare", "-rm", "sh", "-c", f'{subprocess.list2cmdline(mount)} && exec "$@"', "sh"]
    cluster.scheduler_argv = lambda: [*inside, *plain_argv()]
    sweep.begin()
    filler = cluster.folder.joinpath(f"/proc/{cluster.scheduler.pid}/root{cluster.data}/filler")
    with pytest.raises(OSError, match="No space"), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    sweep.dam.open()
    assert "full" in sweep.wait_for_obstacle("disk").detail
    assert cluster.command("download", sweep.id).returncode == 1
    filler.unlink()
    sweep.ends_undisturbed(repeats=0)


def test_a_sweep_whose_file_is_damaged_stops_no_other(sweep, cluster):
    sweep.begin()
    other = cluster.client.submit(sweep_toml(cluster.folder, "gpu", name="b", top="seed = 1")).id
    cluster.wait(other, lambda status: status.runs.running)
    with closing(sqlite3.connect(cluster.data / f"{other}.db", isolation_level=None)) as db:
        db.execute(
            "CREATE TRIGGER t BEFORE INSERT ON results BEGIN SELECT raise(ABORT, 'bad'); END"
        )
    sweep.dam.open()
    assert outcomes(cluster.finish(sweep.id)) == sweep.expected
    assert cluster.wait(other, lambda status: status.obstacles).obstacles[0].cause == "damaged"
    with closing(sqlite3.connect(cluster.data / f"{other}.db", isolation_level=None)) as db:
        db.execute("DROP TRIGGER t")
    cluster.client.resume(other)
    assert len(outcomes(cluster.finish(other))) == 24


def test_redis_comes_back_with_tickets_that_were_taken_since(sweep, cluster):
    sweep.begin(1, "--runs", 16)
    until(lambda: cluster.store.hlen("evalmill:tickets"), "runs in the queue")
    cluster.store.save()
    done = cluster.client.status(sweep.id).runs.done
    sweep.dam.after += 25
    sweep.wait(lambda status: status.spend.attempts == sweep.dam.after and status.runs.done > done)
    sweep.recorded = list(sweep.dam.answered)
    kill(cluster.redis)
    sweep.wait_for_obstacle("redis_down")
    cluster.start_redis()
    sweep.ends_undisturbed(repeats=0)
