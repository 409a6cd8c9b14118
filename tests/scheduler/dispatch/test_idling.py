"""The causes of idle slots, and what the scheduler does about a worker that is cut off."""

from dataclasses import replace

import pytest

from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.messages import Charge, EndpointNews, Released
from tests.support.memory_cluster import ENDPOINTS

URL = "http://gpu.invalid/v1"


def tell(worker, news, **changes):
    worker.heartbeat = replace(worker.heartbeat, endpoints={"gpu": news}, **changes)


def idle(cluster):
    return [(each.cause, each.part) for each in cluster.status("a").idle]


@pytest.fixture
def worker(cluster):
    cluster.limit(8)
    cluster.submit("a", problems=100)
    (made := cluster.join(capacity=16)).take()
    return made


@pytest.mark.parametrize(
    ("news", "changes", "expected", "words"),
    [
        ({"waiting": 14, "limit": 2, "fault": "429"}, {}, ("backing_off", ""), "is 2 for now. 429"),
        ({"pausing": 14, "fault": "500"}, {}, ("retrying", ""), "for 14 requests. 500"),
        ({}, {"testing": 14}, ("sandboxes_full", "w0"), "14 runs for its 1 sandbox slot"),
        ({}, {}, ("too_few_runs", "w0"), "Raise --runs"),
        ({"waiting": 14}, {"busy": True}, ("worker_busy", "w0"), "short of CPU"),
        ({"waiting": 8, "uncounted": 6}, {}, ("scheduler_busy", ""), "behind"),
    ],
)
def test_idle_slots_have_a_cause(cluster, worker, news, changes, expected, words):
    tell(worker, EndpointNews(**{"in_flight": 2, "limit": 8} | news), **changes)
    cluster.run(4)
    assert idle(cluster) == [expected]
    assert words in (detail := cluster.status("a").idle[0].detail)
    assert detail.startswith("2 of 8 slots are busy")


def test_a_limit_on_the_rate_is_a_cause(cluster, worker):
    cluster.restart(Endpoints(replace(each, requests_per_minute=30) for each in ENDPOINTS.all))
    tell(worker, EndpointNews(in_flight=2, waiting=14, limit=ENDPOINTS.all[0].max_concurrent))
    cluster.run(4)
    assert idle(cluster) == [("rate_limit", "")]


def test_runs_that_no_worker_takes_are_a_cause_too(cluster):
    cluster.submit("a", problems=100)
    cluster.join()
    cluster.run(4)
    assert idle(cluster) == [("runs_held_back", "")]


def test_full_slots_and_a_passing_gap_need_no_cause(cluster, worker):
    for in_flight in (8, 8, 2, 2, 8, 2, 2, 8):
        tell(worker, EndpointNews(in_flight=in_flight, waiting=8, limit=8), busy=True)
        cluster.run()
        assert idle(cluster) == []


def test_the_end_of_a_sweep_needs_no_cause(cluster):
    cluster.submit("a", problems=3)
    (worker := cluster.join()).take()
    tell(worker, EndpointNews(in_flight=3, limit=64))
    cluster.run(5)
    assert idle(cluster) == []


def test_a_replica_that_is_out_is_named_even_if_the_others_are_full(cluster, worker):
    tell(worker, EndpointNews(in_flight=8, waiting=8, limit=8, replicas={URL: "It said 404."}))
    cluster.run()
    assert idle(cluster) == [("replica_out", URL)]
    assert cluster.status("a").idle[0].detail.endswith("It said 404.")


def test_it_is_an_outage_only_once_no_worker_gets_through(cluster, worker):
    other, lost = cluster.join(), EndpointNews(replicas={URL: "No route."}, unusable="No route.")
    tell(worker, lost, outages={"gpu": "No route."})
    cluster.run()
    assert (cluster.causes("a"), idle(cluster)[0]) == ([], ("worker_cut_off", "w0"))
    assert (worker.reply.reached, worker.reply.may_rest) == (("gpu", "other"), True)
    assert (other.reply.reached, other.reply.may_rest) == (("other",), False)
    assert other.reply.doubted == ("gpu",)
    tell(other, lost, outages={"gpu": "No route."})
    cluster.run()
    assert (cluster.causes("a"), idle(cluster)) == (["server_down"], [])
    assert (worker.reply.reached, worker.reply.may_rest) == (("other",), False)


def test_an_endpoint_that_is_down_for_all_does_not_keep_a_cut_off_worker_from_resting(
    cluster, worker
):
    other = cluster.join()
    tell(worker, EndpointNews(), outages={"gpu": "No route.", "other": "Down."})
    tell(other, EndpointNews(), outages={"other": "Down."})
    cluster.run()
    assert (worker.reply.may_rest, other.reply.may_rest) == (True, False)


def test_a_run_that_is_handed_back_takes_its_charges_to_the_next_worker(cluster):
    cluster.submit("a", problems=30)
    worker = cluster.join()
    first, *_ = worker.take()
    worker.send(Released(first.id, charges=(Charge(7, 3, 2, "w0"),)))
    charged = [(each.run, each.charges) for each in cluster.finish("a", worker) if each.charges]
    assert charged == [(first.run, (Charge(7, 3, 2, "w0"),))]


def test_a_run_whose_request_timed_out_goes_after_all_others(cluster):
    cluster.submit("a", problems=30)
    worker = cluster.join()
    slow, *_ = worker.take()
    worker.send(Released(slow.id, put_off=((7, 1),)))
    *others, last = cluster.finish("a", worker)
    assert (last.run, last.put_off) == (slow.run, ((7, 1),))
    assert (len(others), {each.put_off for each in others}) == (29, {()})
