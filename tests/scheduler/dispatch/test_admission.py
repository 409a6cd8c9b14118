"""Which workers may work, and what becomes of a sweep when their sandbox is another."""

import pytest

from evalmill.grading.grader import RULES
from evalmill_sandbox.environments import ENVIRONMENTS
from evalmill_scheduler.dispatch import pins
from evalmill_scheduler.protocol.endpoints import Endpoints
from tests.support.memory_cluster import LEASE, MODEL, finished, replied

OTHER = {"python": "two"}
TWO_ENVIRONMENTS = f"""
benchmark = ["toy", {{ name = "toy", label = "there", environment = "second" }}]
{MODEL}"""


@pytest.mark.parametrize(
    ("difference", "told"),
    [
        ({"version": "0.1.0", "rules": ""}, "evalmill 0.1.0 (rules unknown)"),
        ({"version": "9.9.9"}, "evalmill 9.9.9"),
        ({"rules": "others"}, "(rules others)"),
    ],
)
def test_a_worker_of_another_version_or_with_other_rules_is_refused(cluster, difference, told):
    cluster.submit("a")
    worker = cluster.join(**difference)
    assert told in worker.reply.refusal
    assert (worker.reply.endpoints, cluster.link.tickets) == ((), {})
    assert cluster.causes("a") == ["no_workers"]
    assert [each.refusal for each in cluster.status("a").workers] == [worker.reply.refusal]


def test_a_worker_with_another_sandbox_is_refused_beside_the_others(cluster):
    cluster.submit("a", problems=40)
    cluster.join(capacity=4)
    stranger = cluster.join(capacity=4, fingerprints=OTHER)
    assert "Its sandbox (two) is not the cluster's (one)" in stranger.reply.refusal
    assert (cluster.status("a").runs.running, cluster.causes("a")) == (4 + 8, [])


@pytest.fixture
def second_environment(monkeypatch):
    monkeypatch.setitem(ENVIRONMENTS, "second", ENVIRONMENTS["python"])


def test_each_environment_has_its_own_pin(cluster, second_environment):
    cluster.submit("both", problems=1, text=TWO_ENVIRONMENTS)
    cluster.submit("plain", problems=1)
    worker = cluster.join(fingerprints={"python": "one", "second": "uno"})
    tickets = cluster.finish("both", worker)
    pins = {ticket.environment: ticket.fingerprint for ticket in tickets}
    assert pins == {"python": "one", "second": "uno"}
    both, plain = (cluster.stored(name)[0].versions for name in ("both", "plain"))
    assert (both["sandbox"], both["sandbox second"], both["rules"]) == ("one", "uno", RULES)
    assert "sandbox second" not in plain


def test_only_the_cells_of_a_changed_environment_are_graded_again(cluster, second_environment):
    sweep = cluster.submit("a", problems=3, text=TWO_ENVIRONMENTS)
    old = cluster.join(fingerprints={"python": "one", "second": "uno"})
    for _ in range(20):
        if min(cell.runs.done for cell in cluster.status("a").cells):
            break
        old.take()
        old.send(finished(next(iter(old.held.values()))))
        cluster.run()
    kept, _ = (cell.runs.done for cell in cluster.status("a").cells)
    cluster.kill(old)
    cluster.join(fingerprints={"python": "one", "second": "dos"})
    sweep.resume(sweep.setup.budget)
    cluster.run()
    assert [cell.runs.done for cell in cluster.status("a").cells] == [kept, 0]
    assert kept > 0


@pytest.fixture
def half_done(cluster):
    """Of the sweep "a", one run is finished and one has a reply. Its worker is dead."""
    cluster.submit("a", problems=3)
    worker = cluster.join()
    done, begun, _ = worker.take()
    worker.send(result := finished(done, "w"), reply := replied(begun))
    cluster.kill(worker)
    return result.run, reply.entry


def test_after_a_restart_the_sweeps_own_workers_get_the_first_word(cluster, half_done):
    cluster.restart()
    stranger = cluster.join(fingerprints=OTHER)
    cluster.run(LEASE // 2)
    assert stranger.reply is None
    own = cluster.join()
    cluster.run()
    assert (own.reply.refusal, bool(stranger.reply.refusal)) == ("", True)
    assert (len(cluster.finish("a", own)), cluster.status("a").notes) == (2, [])


def test_another_sandbox_pauses_a_sweep_and_resume_grades_it_again(cluster, half_done):
    earlier, entry = half_done
    cluster.restart()
    stranger = cluster.join(fingerprints=OTHER)
    assert (stranger.reply, cluster.causes("a")) == (None, ["no_workers"])
    cluster.run(LEASE)
    assert (stranger.reply.refusal, stranger.take()) == ("", [])
    (obstacle,) = cluster.status("a").obstacles
    assert obstacle.cause == "sandbox_changed"
    assert "was one and is now two" in obstacle.detail
    assert cluster.stored("a")[1] == [earlier]

    sweep = cluster.scheduler.sweeps["a"]
    sweep.resume(sweep.setup.budget)
    tickets = cluster.finish("a", stranger)
    assert [ticket.fingerprint for ticket in tickets] == ["two"] * 3
    assert [ticket.earlier for ticket in tickets if ticket.earlier] == [earlier]
    assert [ticket.entries for ticket in tickets if ticket.entries] == [(entry,)]
    info, runs = cluster.stored("a")
    assert (info.versions["sandbox"], len(runs), earlier in runs) == ("two", 3, False)
    (note,) = cluster.status("a").notes
    assert "graded again, because the sandbox was one and is now two" in note


def test_after_an_upgrade_a_sweep_is_graded_again_unasked(cluster, monkeypatch):
    cluster.submit("a", problems=3)
    with monkeypatch.context() as patch:
        patch.setattr(pins, "RULES", "older")
        old = cluster.join(capacity=1)
        old.work()
        cluster.kill(old)
    cluster.restart()
    new = cluster.join(fingerprints=OTHER)
    assert [bool(ticket.earlier) for ticket in cluster.finish("a", new)].count(True) == 1
    (note,) = cluster.status("a").notes
    assert "because evalmill was upgraded" in note


def older_sweep(cluster, monkeypatch):
    """Four of its twelve runs were done under earlier rules."""
    cluster.submit("a", text=f'benchmark = "toy"\nsamples = 3\n{MODEL}')
    with monkeypatch.context() as patch:
        patch.setattr(pins, "RULES", "older")
        old = cluster.join(capacity=12)
        for ticket in old.take():
            if ticket.sample == 2:
                old.send(replied(ticket), finished(ticket))
        cluster.kill(old)
    assert cluster.status("a").runs.done == 4


def test_the_runs_that_are_paid_for_are_graded_again_before_any_other(cluster, monkeypatch):
    older_sweep(cluster, monkeypatch)
    cluster.restart()
    tickets = cluster.finish("a", cluster.join(fingerprints=OTHER))
    assert [bool(ticket.earlier) for ticket in tickets] == [True] * 4 + [False] * 8


def test_a_sweep_that_cannot_go_on_keeps_its_results_in_sight(cluster, monkeypatch):
    older_sweep(cluster, monkeypatch)
    cluster.restart(Endpoints([]))
    assert cluster.join(fingerprints=OTHER).take() == []
    assert (cluster.status("a").runs.done, len(cluster.stored("a")[1])) == (4, 4)


def test_a_sweep_with_no_reply_yet_takes_any_sandbox(cluster):
    cluster.submit("a")
    cluster.kill(cluster.join())
    cluster.finish("a", cluster.join(fingerprints=OTHER))
    info, runs = cluster.stored("a")
    assert (info.versions["sandbox"], info.notes, len(runs)) == ("two", (), 4)


def test_a_finished_sweep_keeps_its_verdicts(cluster):
    cluster.submit("a")
    cluster.finish("a", old := cluster.join())
    cluster.kill(old)
    before = cluster.stored("a")
    assert cluster.join(fingerprints=OTHER).take() == []
    assert cluster.stored("a") == before
