import pytest

from evalmill.analysis import report
from evalmill.loop.journal import Entry
from evalmill.reply import Reply
from evalmill.settings import SweepBudget
from evalmill_scheduler.dispatch.live_sweep import WrongState
from evalmill_scheduler.dispatch.recording import Totals
from evalmill_scheduler.protocol.messages import Failed, Released
from tests.support.made_selections import make_selection
from tests.support.memory_cluster import MODEL, finished, replied

PRICED = f'benchmark = "toy"\n{MODEL}prices = {{ prompt = 1, completion = 1 }}\n'


def test_an_event_that_comes_twice_is_recorded_once(cluster):
    cluster.submit("a", problems=2)
    worker = cluster.join()
    ticket, _ = worker.take()
    for event in (replied(ticket), finished(ticket)):
        worker.send(event, event)
        cluster.run()
        worker.send(event)
        cluster.run()
    status = cluster.status("a")
    assert (status.runs.done, status.spend.attempts, status.spend.completion_tokens) == (1, 1, 20)
    assert len(cluster.stored("a")[1]) == 1


def test_each_candidates_generations_are_attempts_and_no_other_call_is():
    totals = Totals()
    attempts = ["1/generate", "2/generate", "candidate2/1/generate", "candidate10/3/generate"]
    others = ["2/generate.2", "1/generate/ab", "2/repair/ab", "select/ab", "once/generate"]
    for key in attempts + others:
        totals.count_entry(1, Entry(key, 0.0, Reply("", 1, 1)), "")
    assert (totals.spend().attempts, totals.spend().prompt_tokens) == (4, 9)


def test_a_later_candidates_first_attempt_is_no_repair():
    totals = Totals()
    for run in make_selection(["ww|P* P|wP* P*|P"], attempts=2).all_runs():
        totals.count_run(1, run)
    names = ("outcome:first_try", "outcome:repaired", "repair_attempts")
    assert [totals.amounts[1, name] for name in names] == [2, 1, 2]


def test_a_batch_waits_for_the_one_that_went_missing(cluster):
    cluster.submit("a", problems=1)
    worker = cluster.join()
    (ticket,), epoch = worker.take(), worker.reply.epoch
    worker.send(replied(ticket))
    worker.send(finished(ticket))
    both = list(cluster.link.batches)
    del cluster.link.batches[0]
    cluster.run()
    assert (worker.reply.recorded, cluster.status("a").runs.done) == (0, 0)
    assert worker.reply.epoch != epoch
    cluster.link.batches += both + both
    cluster.run()
    status = cluster.status("a")
    assert (worker.reply.recorded, status.state, status.spend.attempts) == (2, "finished", 1)


def test_ten_replies_at_ten_cents_reach_a_dollar(cluster):
    sweep = cluster.submit("a", problems=12, text=PRICED + "[budget]\ndollars = 1")
    worker = cluster.join(capacity=12)
    states = []
    for ticket in worker.take()[:10]:
        worker.send(replied(ticket, cost=0.1))
        cluster.run()
        states.append(cluster.status("a").state)
    assert states == ["running"] * 9 + ["paused"]
    (obstacle,) = cluster.status("a").obstacles
    assert (obstacle.cause, worker.reply.halted) == ("budget", ("a",))
    assert "1 of its 1 dollars" in obstacle.detail
    with pytest.raises(WrongState, match="Raise the limit"):
        sweep.resume(SweepBudget(dollars=1))
    sweep.resume(SweepBudget(dollars=2))
    cluster.run()
    assert cluster.status("a").state == "running"


def test_the_status_has_the_reports_pass_rates(cluster):
    """The problems have unequal numbers of finished runs, so a mean over runs would differ."""
    outcomes = {"T/0": ["P", "P", "wP", "ww"], "T/1": ["rP"], "T/2": ["B", "P"]}
    cluster.submit("a", problems=4, text=f'benchmark = "toy"\nsamples = 4\n{MODEL}[harness]')
    worker = cluster.join(capacity=16)
    for ticket in worker.take():
        words = outcomes.get(ticket.run.split(":")[1], [])
        if ticket.sample < len(words):
            worker.send(finished(ticket, words[ticket.sample]))
        elif ticket.sample == 3:
            worker.send(Failed(ticket.id, "refused", "No."))
    cluster.run()
    (live,) = cluster.status("a").cells
    (cell,) = report(cluster.path("a"))["cells"]
    reported = [cell[side]["plus"]["pass@1"]["mean"] for side in ("baseline", "harness")]
    assert [live.baseline_pass_rate, live.harness_pass_rate] == reported
    assert reported == pytest.approx([(2 / 4 + 0 + 1 / 2) / 3, (3 / 4 + 1 + 1 / 2) / 3])
    assert dict(live.runs) == {
        "total": 16,
        "done": 7,
        "failed": 3,
        "running": 6,
        "waiting": 0,
        "skipped": 0,
    }
    cluster.restart()
    assert cluster.status("a").cells == [live]


def test_a_failed_run_goes_again_on_request_from_its_reply(cluster):
    sweep = cluster.submit("a", problems=1)
    worker = cluster.join()
    (ticket,) = worker.take()
    worker.send(reply := replied(ticket), Failed(ticket.id, "sandbox", "It died."))
    cluster.run()
    status = cluster.status("a")
    assert (status.state, status.failures[0].example) == ("finished", "It died.")
    assert sweep.rerun() == 1
    assert [again.entries for again in cluster.finish("a", worker)] == [(reply.entry,)]


def test_a_changed_model_pauses_the_sweep_and_fails_no_run(cluster):
    cluster.submit("a", problems=1)
    worker = cluster.join()
    (ticket,) = worker.take()
    worker.send(Released(ticket.id, pause="model_changed: It serves another."))
    cluster.run()
    assert (cluster.causes("a"), cluster.status("a").runs.waiting) == (["model_changed"], 1)
