import tomllib
from dataclasses import replace

import pytest

from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Server
from evalmill_scheduler.dispatch.planning import write_plan
from evalmill_scheduler.dispatch.plugin_code import changed_plugins
from evalmill_scheduler.spec import Submission, resolve
from tests.support.installing import installed
from tests.support.memory_cluster import MODEL, finished, replied
from tests.support.sweep_text import benchmark_text

KEY = "agents.mine"


@pytest.fixture(autouse=True)
def _plugin(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "mine.py").write_text("def make(model): return model")
    with installed(site, "mine", {KEY: "mine:make"}):
        yield


def plan(cluster, digest):
    """As `run` does, between two schedulers."""
    sweep = tomllib.loads(f'benchmark = "toy"\n{MODEL}agent = "mine"')
    uploads = {"toy": benchmark_text("T", 2)}
    submission = Submission(sweep=sweep, benchmarks=uploads, plugins={KEY: digest})
    planned = resolve(submission)
    cluster.scheduler.close()
    servers = [{"": Server(cell.servers[""], "weights")} for cell in planned.cells]
    write_plan(cluster.path("a"), submission, planned, servers)
    cluster.restart()
    with cluster.data.locked("a") as live:
        return live


def work(cluster, *digests, finishes=True):
    """One run with each. None is a worker of 0.1, which told of no code."""
    worker = cluster.join(capacity=1)
    for digest in digests:
        (ticket,) = worker.take()
        done = replace(finished(ticket), plugins={KEY: digest} if digest else {})
        worker.send(replied(ticket), *[done] * finishes)
        cluster.run()
    cluster.kill(worker)


def changed(live, digest):
    return changed_plugins(live.writer.db, live.cells, {KEY: digest})


def test_workers_with_two_versions_leave_one_note(cluster):
    live = plan(cluster, "one")
    work(cluster, "one", "two")
    (note,) = rows.get_info(live.writer.db).notes
    assert "agent 'mine' changed while this sweep was made" in note
    assert changed(live, "one")
    assert changed(live, "two")


def test_an_edit_that_made_no_run_and_is_undone_leaves_no_trace(cluster):
    plan(cluster, "one")
    work(cluster, "one")
    assert changed(plan(cluster, "two"), "two")
    live = plan(cluster, "one")
    work(cluster, "one")
    assert (live.info.state, live.info.notes, changed(live, "one")) == ("finished", (), [])


def test_runs_of_unknown_code_are_not_called_old(cluster):
    plan(cluster, "one")
    work(cluster, None, None)
    assert changed(plan(cluster, "two"), "two") == []


@pytest.mark.parametrize(("digest", "kept"), [("one", True), ("two", False)])
def test_a_cell_with_no_finished_run_starts_afresh_on_new_code(cluster, digest, kept):
    plan(cluster, "one")
    work(cluster, "one", finishes=False)
    assert plan(cluster, digest).writer.has_replies() == kept
