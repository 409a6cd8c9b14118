from collections import Counter

from evalmill_scheduler.protocol.messages import Released
from tests.support.memory_cluster import MODEL


def out(cluster):
    return Counter(each.lane.sweep for each in cluster.scheduler.leases.dispatches.values())


def test_the_higher_goes_first_and_equals_share(cluster):
    for name, priority in (("low", -1), ("plain", 0), ("a", 5), ("b", 5)):
        cluster.submit(name, problems=24).set_priority(priority)
    worker = cluster.join(capacity=8)
    assert out(cluster) == {"a": 8, "b": 8}
    assert worker.reply.priorities == {"low": -1, "a": 5, "b": 5}
    assert "which has the priority 5" in cluster.status("plain").obstacles[0].detail
    order = [ticket.sweep for ticket in cluster.finish("low", worker)]
    assert order[48:] == ["plain"] * 24 + ["low"] * 24


def test_a_later_change_takes_a_busy_endpoint_over_though_the_workers_have_room(cluster):
    cluster.limit(4)
    first, urgent = (cluster.submit(name, problems=40) for name in ("first", "urgent"))
    worker = cluster.join(capacity=100)
    held = worker.take()
    urgent.set_priority(1)
    cluster.run(2)
    assert worker.reply.recalled == tuple(each.id for each in held if each.sweep == "first")
    worker.send(*map(Released, worker.reply.recalled))
    cluster.run()
    assert (out(cluster), cluster.causes("first")) == ({"urgent": 12}, ["queued"])
    first.set_priority(1)
    cluster.run()
    assert out(cluster) == {"first": 12, "urgent": 12}


def test_what_the_higher_cannot_use_goes_to_the_lower(cluster):
    cluster.limit(4)
    cluster.submit("small", problems=2).set_priority(1)
    elsewhere = f'benchmark = "toy"\n{MODEL.replace("gpu", "other")}'
    cluster.submit("elsewhere", problems=40, text=elsewhere).set_priority(2)
    cluster.submit("plain", problems=40)
    cluster.join(capacity=100)
    cluster.run()
    assert out(cluster) == {"elsewhere": 12, "small": 2, "plain": 12}


def test_a_priority_outlasts_the_scheduler(cluster):
    cluster.submit("plain", problems=40)
    cluster.submit("urgent", problems=40).set_priority(3)
    cluster.restart()
    cluster.join(capacity=4)
    assert (cluster.status("urgent").priority, out(cluster)) == (3, {"urgent": 12})
