from collections import Counter
from dataclasses import replace

from evalmill_scheduler.protocol.messages import Released
from tests.support.memory_cluster import MODEL, finished, replied

TWO_SERVERS = """benchmark = "toy"
model = [{ name = "m", endpoint = "gpu" }, { name = "n", endpoint = "other" }]
"""


def test_nothing_goes_out_until_a_worker_is_there(cluster):
    cluster.submit("a")
    cluster.run()
    assert (cluster.link.tickets, cluster.causes("a")) == ({}, ["no_workers"])
    cluster.join()
    assert (len(cluster.link.tickets), cluster.causes("a")) == (4, [])
    assert {ticket.problem for ticket in cluster.link.tickets.values()} == {*cluster.link.problems}


def test_only_a_little_more_is_out_than_the_workers_can_hold(cluster):
    cluster.submit("a", problems=100)
    worker = cluster.join(capacity=4)
    cluster.run(3)
    assert cluster.status("a").runs.running == 4 + 8
    worker.work()
    cluster.run()
    assert (cluster.status("a").runs.done, cluster.status("a").runs.running) == (4, 4 + 8)
    cluster.join(capacity=44)
    assert cluster.status("a").runs.running == 48 + 48 // 4


def test_a_small_sweep_leaves_the_rest_of_its_share_to_the_others(cluster):
    for name, problems in (("small", 2), ("a", 40), ("b", 40)):
        cluster.submit(name, problems)
    cluster.join(capacity=16)
    cluster.run()
    out = Counter(ticket.sweep for ticket in cluster.link.tickets.values())
    assert out == {"small": 2, "a": 11, "b": 11}


def test_a_later_sweep_gets_its_share_at_once(cluster):
    cluster.submit("first", problems=40)
    worker = cluster.join(capacity=16)
    held = worker.take()
    cluster.submit("later", problems=40)
    cluster.run(2)
    assert worker.reply.recalled == tuple(ticket.id for ticket in held[12:])
    worker.send(*map(Released, worker.reply.recalled))
    cluster.run()
    assert [cluster.status(name).runs.running for name in ("first", "later")] == [12, 12]
    cluster.finish("first", worker)
    assert len(cluster.stored("first")[1]) == 40


def test_runs_that_wait_for_a_server_leave_room_for_the_others(cluster):
    cluster.submit("a", problems=40, text=TWO_SERVERS)
    worker = cluster.join(capacity=16, outages={"gpu": "It does not answer."})
    out = Counter(ticket.routes[""].endpoint for ticket in cluster.link.tickets.values())
    assert (out, cluster.causes("a")) == ({"gpu": 4, "other": 20}, ["server_down"])
    worker.heartbeat = replace(worker.heartbeat, outages={})
    cluster.run(2)
    out = Counter(ticket.routes[""].endpoint for ticket in cluster.link.tickets.values())
    assert (out, cluster.causes("a")) == ({"gpu": 12, "other": 12}, [])


def test_cells_that_differ_only_in_their_harness_share_a_first_reply(cluster):
    cluster.submit("a", 1, f'benchmark = "toy"\n{MODEL}[harness]\nmax_attempts = [2, 3]')
    worker = cluster.join()
    (leader,) = worker.take()
    worker.send(first := replied(leader))
    cluster.run()
    (follower,) = worker.take()
    assert (follower.entries, follower.harness.max_attempts) == (
        (replace(first.entry, borrowed=True),),
        3,
    )


def test_a_pause_empties_the_queue_and_tells_the_workers(cluster):
    sweep = cluster.submit("a", problems=20)
    worker = cluster.join(capacity=4)
    worker.take()
    sweep.pause()
    cluster.run()
    assert (cluster.link.tickets, worker.reply.halted) == ({}, ("a",))
    assert (cluster.status("a").runs.running, cluster.causes("a")) == (4, ["paused"])
    sweep.resume(sweep.setup.budget)
    assert len(cluster.finish("a", worker)) == 20


def generate_only(cluster, worker, endpoint, rounds):
    """The endpoint answers at once, and no sandbox ever comes free."""
    answered = set()
    for _ in range(rounds):
        worker.take()
        for ticket in worker.held.values():
            if ticket.routes[""].endpoint == endpoint and ticket.id not in answered:
                answered.add(ticket.id)
                worker.send(replied(ticket))
        cluster.run()
    return answered


def test_generation_runs_ahead_of_grading_as_far_as_the_workers_can_hold(cluster):
    cluster.limit(4)
    cluster.submit("a", problems=200)
    worker = cluster.join(capacity=80)
    assert len(generate_only(cluster, worker, "gpu", rounds=10)) == 80
    cluster.restart()
    worker.send(*map(finished, list(worker.held.values())[:30]))
    cluster.run(2)
    assert cluster.status("a").runs.running == 50 + 2 * 4 + 4


def test_a_slow_server_takes_no_room_from_runs_that_wait_for_a_sandbox(cluster):
    cluster.limit(4)
    cluster.submit("a", problems=200, text=TWO_SERVERS)
    worker = cluster.join(capacity=80)
    assert len(generate_only(cluster, worker, "other", rounds=10)) == 80 - (2 * 4 + 4)
