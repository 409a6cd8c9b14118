from dataclasses import replace

from evalmill.loop.journal import Entry
from evalmill.reply import Reply
from evalmill.verdict import Verdict
from evalmill_scheduler.dispatch import live_sweep
from evalmill_scheduler.protocol.messages import Checkpointed, Failed
from tests.support.memory_cluster import MODEL, finished, replied

TWINS = 'max_attempts = 2\ncandidates = 2\nselect = ["agreement", "base-tests"]'
ONCE = 'validators = ["own-tests"]'


def sweep(harness, samples=1):
    return f'benchmark = "toy"\nsamples = {samples}\n{MODEL}[harness]\n{harness}'


def said(ticket, key):
    return Checkpointed(ticket.id, Entry(key, 1.0, Reply(key, 1, 1)), "m")


def test_the_repairs_of_a_run_that_failed_are_not_asked_again_by_its_twin(cluster):
    cluster.submit("a", 1, sweep(TWINS))
    worker = cluster.join()
    (leader,) = worker.take()
    paid = ["1/generate", "2/generate", "candidate2/1/generate", "candidate2/2/repair/why"]
    checked = Checkpointed(leader.id, Entry("1/validate", 0.0, verdict=Verdict(False)), "")
    worker.send(*(said(leader, key) for key in [*paid, "select/judge"]), checked)
    worker.send(Failed(leader.id, "exception", "Its selector raised.", ()))
    cluster.run()
    (twin,) = worker.take()
    assert sorted((each.key, each.borrowed) for each in twin.entries) == [(k, True) for k in paid]


def test_samples_wait_for_the_whole_of_a_call_that_is_made_once(cluster):
    cluster.submit("a", 1, sweep(ONCE, samples=4))
    worker = cluster.join()
    (leader,) = worker.take()
    worker.send(said(leader, "once/tests/digest/inner"))
    cluster.run()
    assert worker.take() == []
    worker.send(said(leader, "once/tests/digest"))
    cluster.run()
    assert [len(each.entries) for each in worker.take()] == [2, 2, 2]


def test_samples_do_not_go_one_by_one_where_that_call_is_never_made(cluster):
    cluster.submit("a", 1, sweep(ONCE, samples=4))
    worker = cluster.join()
    (leader,) = worker.take()
    worker.send(replied(leader))
    cluster.run()
    assert len(worker.take()) == 3


def test_one_turn_looks_at_few_of_the_runs_that_must_wait(cluster, monkeypatch):
    monkeypatch.setattr(live_sweep, "_MOST_WORK", 50)
    live = cluster.submit("a", 4, sweep(ONCE, samples=50))
    live.grade_with({"python": "one"})
    assert [len(live.issue(live.lanes[0], 4)) for _ in range(4)] == [1, 1, 1, 1]


def test_a_candidates_repair_that_a_flipped_verdict_cut_off_comes_back(cluster):
    live = cluster.submit("a", 1, sweep("max_attempts = 2\ncandidates = 2"))
    worker = cluster.join()
    for letters, candidates in (("PwP", (1, 2, 2)), ("PP", (1, 2))):
        (ticket,) = worker.take()
        done = finished(ticket, letters)
        pairs = zip(done.run.attempts, candidates, strict=True)
        attempts = tuple(replace(attempt, candidate=number) for attempt, number in pairs)
        worker.send(replace(done, run=replace(done.run, attempts=attempts)))
        cluster.run()
        with live.writer.transaction():
            live.writer.reopen([live.cells[0].id])
        live.rerun()
        cluster.run()
    (ticket,) = worker.take()
    assert "candidate2/2/generate" in {each.key for each in ticket.entries}
