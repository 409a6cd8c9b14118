from evalmill_scheduler.protocol.messages import Failed, StartedAlone
from tests.support.memory_cluster import LEASE, finished, replied


def test_heartbeats_keep_a_lease_and_a_queued_run_needs_none(cluster):
    cluster.submit("a", problems=2)
    worker = cluster.join(capacity=1)
    worker.take()
    queued = dict(cluster.link.tickets)
    cluster.run(3 * LEASE)
    assert (len(queued), cluster.link.tickets, worker.reply.revoked) == (1, queued, ())


def test_a_lapsed_run_goes_out_again_with_the_reply_that_it_had(cluster):
    cluster.submit("a", problems=1)
    dead, heir = cluster.join(), cluster.join()
    (first,) = dead.take()
    dead.send(reply := replied(first))
    dead.alive = False
    cluster.run(LEASE)
    assert heir.take() == []
    cluster.run(2)
    (second,) = heir.take()
    assert (second.run, second.seed, second.entries) == (first.run, first.seed, (reply.entry,))
    assert second.token > first.token


def test_a_late_workers_writes_are_refused(cluster):
    cluster.submit("a", problems=1)
    late, heir = cluster.join(), cluster.join()
    (stale,) = late.take()
    cluster.kill(late)
    (current,) = heir.take()
    late.alive = True
    cluster.run()
    assert (late.reply.revoked, heir.reply.revoked) == ((stale.id,), ())
    late.send(replied(stale), finished(stale, "w"), Failed(stale.id, "refused", ""))
    cluster.run()
    status = cluster.status("a")
    assert (late.reply.recorded, status.runs.running, status.spend.attempts) == (1, 1, 0)
    heir.send(result := finished(current, "P"))
    cluster.run()
    assert cluster.stored("a")[1] == [result.run]


def test_a_scheduler_that_stood_still_takes_no_run_away(cluster):
    cluster.submit("a", problems=1)
    worker = cluster.join()
    worker.take()
    cluster.clock.sleep(10 * LEASE)
    cluster.scheduler.turn()
    cluster.run()
    assert (worker.reply.revoked, cluster.link.tickets) == ((), {})


def test_a_restarted_scheduler_takes_the_results_of_earlier_dispatches(cluster):
    cluster.submit("a", problems=2)
    worker = cluster.join()
    held = worker.take()
    cluster.restart()
    cluster.run(2 * LEASE)
    assert cluster.finish("a", worker) == held


def lose_workers(cluster, count):
    """Each takes what it can, and dies. Returns the tickets."""
    tickets = []
    for _ in range(count):
        worker = cluster.join()
        tickets += worker.take()
        cluster.kill(worker)
    return tickets


def test_a_run_is_blamed_only_after_it_was_retried_alone(cluster):
    cluster.submit("a", problems=3)
    assert [ticket.alone for ticket in lose_workers(cluster, 3)] == [False] * 9
    assert cluster.status("a").runs.failed == 0

    victim = cluster.join()
    (culprit,) = victim.take()
    assert culprit.alone
    victim.send(StartedAlone(culprit.id))
    cluster.kill(victim)
    others = cluster.finish("a", cluster.join())
    status = cluster.status("a")
    assert [(group.cause, group.runs) for group in status.failures] == [("worker_lost", 1)]
    assert status.runs.done == 2
    assert culprit.run not in [ticket.run for ticket in others]


def test_a_run_that_never_got_to_start_alone_is_not_blamed(cluster):
    cluster.submit("a", problems=1)
    assert [ticket.alone for ticket in lose_workers(cluster, 5)] == [False] * 3 + [True] * 2
    cluster.finish("a", cluster.join())
    assert (cluster.status("a").runs.done, cluster.status("a").failures) == (1, [])
