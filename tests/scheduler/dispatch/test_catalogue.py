import os
import resource
import shutil
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from evalmill_scheduler.dispatch import catalogue
from evalmill_scheduler.dispatch.cards import read_card
from evalmill_scheduler.dispatch.file_faults import SharedFault
from evalmill_scheduler.dispatch.live_sweep import LINGER_SECONDS, WrongState
from evalmill_scheduler.http.metrics import scheduler_registry
from evalmill_scheduler.protocol.endpoints import Endpoint, Endpoints
from evalmill_scheduler.protocol.messages import Failed
from tests.support.memory_cluster import ENDPOINTS, MODEL, MemoryCluster

TURNS = 4


@pytest.fixture
def few_turns(cluster, monkeypatch):
    monkeypatch.setattr(catalogue, "_MOST_TURNS", TURNS)
    cluster.restart()


@contextmanager
def file_limit(most):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def samples(cluster):
    return [s for family in scheduler_registry(cluster.scheduler).collect() for s in family.samples]


def in_metrics(cluster):
    return {each.labels["sweep"] for each in samples(cluster) if "sweep" in each.labels}


def test_more_sweeps_than_open_files_all_finish(tmp_path):
    most = 2 * psutil.Process().num_fds() + 80
    with file_limit(most):
        cluster = MemoryCluster(tmp_path)
        cluster.submit("s0", problems=1).writer.rest()
        for number in range(1, most):
            shutil.copy(cluster.path("s0"), cluster.path(f"s{number}"))
        cluster.restart()
        worker, made = cluster.join(capacity=most), 0
        for _ in range(40):
            made += len(worker.work())
            cluster.run()
            assert cluster.scheduler.troubles == {}
        states = [cluster.status(f"s{number}").state for number in range(most)]
        assert (made, states) == (most, ["finished"] * most)
        assert len(cluster.scheduler.sweeps) <= most // 16
        cluster.scheduler.close()


def test_sweeps_without_a_turn_are_queued_by_priority_and_then_by_age(cluster, few_turns):
    for number in range(10):
        cluster.submit(f"s{number}", problems=1)
    with cluster.data.locked("s9") as sweep:
        sweep.set_priority(1)
    worker = cluster.join(capacity=20)
    cluster.run()
    assert (cluster.causes("s3"), in_metrics(cluster)) == (["queued"], {"s9", "s0", "s1", "s2"})
    left = [each.value for each in samples(cluster) if each.name == "evalmill_endpoint_runs_left"]
    assert left == [10, 0]
    order = [ticket.sweep for ticket in cluster.finish("s8", worker)]
    assert (set(order[:4]), set(order[8:])) == ({"s9", "s0", "s1", "s2"}, {"s7", "s8"})


def test_a_sweep_behind_a_higher_priority_has_no_series_that_could_pass_for_stalled(cluster):
    cluster.submit("plain", problems=2)
    cluster.submit("urgent", problems=20).set_priority(1)
    worker = cluster.join()
    assert in_metrics(cluster) == {"urgent"}
    cluster.finish("plain", worker)
    assert in_metrics(cluster) == {"urgent", "plain"}


def test_sweeps_that_wait_for_one_server_leave_turns_for_another(cluster, few_turns):
    for number in range(2 * TURNS):
        cluster.submit(f"s{number}", problems=1)
    cluster.submit("late", 1, f'benchmark = "toy"\n{MODEL.replace("gpu", "other")}')
    worker = cluster.join(capacity=20, outages={"gpu": "It does not answer."})
    assert "late" in {ticket.sweep for ticket in worker.take()}


def test_sweeps_whose_endpoints_are_gone_leave_their_turns_to_others(cluster, few_turns):
    gone = [Endpoint(f"step{n}", (f"http://step{n}.invalid/v1",)) for n in range(TURNS)]
    cluster.scheduler.use(Endpoints(gone))
    for each in gone:
        cluster.submit(each.name, 1, f'benchmark = "toy"\n{MODEL.replace("gpu", each.name)}')
    cluster.scheduler.use(ENDPOINTS)
    cluster.submit("late", problems=1)
    worker = cluster.join()
    assert len(cluster.finish("late", worker)) == 1
    assert [cluster.causes(each.name) for each in gone] == [["endpoint_removed"]] * TURNS


def test_leave_to_use_a_new_sandbox_lasts_while_a_sweep_is_queued(cluster, few_turns):
    names = [f"s{number}" for number in range(2 * TURNS)]
    first = cluster.join(capacity=1)
    for name in names:
        sweep = cluster.submit(name, problems=2)
        cluster.run()
        first.work()
        cluster.run()
        sweep.pause()
        cluster.run()
    cluster.kill(first)
    for name in names:
        cluster.data.resume(name, {})
    worker = cluster.join(capacity=20, fingerprints={"python": "two"})
    for _ in range(10):
        worker.work()
        cluster.run()
    assert [each.state for each in cluster.data.summaries()] == ["finished"] * len(names)


def test_a_finished_sweep_is_unloaded_and_comes_back_as_it_was(cluster):
    cluster.submit("a", problems=3)
    worker = cluster.join(capacity=1)
    worker.send(Failed(worker.take()[0].id, "refused", "No."))
    cluster.finish("a", worker)
    before, (listed,) = cluster.status("a"), cluster.data.summaries()
    cluster.scheduler.sweeps["a"].changed -= LINGER_SECONDS
    cluster.run(int(LINGER_SECONDS) + 2)
    assert (cluster.scheduler.sweeps, cluster.data.summaries()) == ({}, [listed])
    assert read_card("a", cluster.path("a")).summary == listed
    assert cluster.status("a") == before
    with cluster.data.locked("a") as sweep:
        assert sweep.rerun() == 1
    assert len(cluster.finish("a", worker)) == 1


def test_a_queued_sweep_without_a_file_is_damaged_and_holds_no_turn(cluster, few_turns):
    for number in range(10):
        cluster.submit(f"s{number}", problems=1)
    cluster.restart()
    cluster.path("s5").rename(cluster.path("away"))
    worker = cluster.join(capacity=20)
    for name in ("s8", "s9"):
        cluster.finish(name, worker)
    assert [each.id for each in cluster.data.summaries() if each.state == "damaged"] == ["s5"]
    assert cluster.causes("s5") == ["damaged"]
    cluster.path("away").rename(cluster.path("s5"))
    cluster.data.resume("s5", {})
    assert len(cluster.finish("s5", worker)) == 1


def test_too_many_open_files_are_named_and_outlived(cluster):
    cluster.submit("a").writer.rest()
    with file_limit(psutil.Process().num_fds() + 20), ExitStack() as taken:
        worker = cluster.join(phase="draining")
        with suppress(OSError):
            while True:
                taken.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        worker.heartbeat = replace(worker.heartbeat, phase="working")
        cluster.run()
        (obstacle,) = cluster.status("a").obstacles
        with pytest.raises(SharedFault, match="too many open files"):
            cluster.data.resume("a", {})
    assert obstacle.cause == "open_files"
    assert f"{cluster.path('a')}: too many open files" in obstacle.detail
    assert (len(cluster.finish("a", worker)), cluster.scheduler.troubles) == (4, {})


def test_a_deleted_sweep_leaves_no_file_ticket_or_series(cluster):
    for name in ("gone", "kept"):
        cluster.submit(name, problems=8)
    worker = cluster.join(capacity=2)
    held = worker.take()
    with pytest.raises(WrongState, match="Cancel it first"):
        cluster.data.delete("gone", force=False)
    assert cluster.data.delete("gone", force=True).id == "gone"
    cluster.run()
    assert worker.reply.revoked == tuple(ticket.id for ticket in held)
    assert (list(cluster.folder.glob("gone*")), in_metrics(cluster)) == ([], {"kept"})
    worker.work()
    assert {ticket.sweep for ticket in cluster.finish("kept", worker)} == {"kept"}
    cluster.restart()
    assert cluster.data.delete("kept", force=False).runs.done == 8
    assert (cluster.data.summaries(), list(cluster.folder.glob("*.db*"))) == ([], [])
