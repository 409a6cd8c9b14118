import asyncio
from itertools import pairwise

import pytest

from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.model.listing import ServedModel
from evalmill_workers.faults import ServerDown, explain
from tests.support.memory_endpoint import MemoryEndpoint, Server
from tests.support.virtual_time import in_virtual_time


@pytest.mark.parametrize(
    ("status", "cause"), [(429, "rate_limited"), (500, "server_error"), (503, "server_error")]
)
@in_virtual_time
async def test_a_fault_is_retried_on_another_replica_after_a_pause(status, cause):
    bad, good = Server("bad", status), Server("good")
    endpoint = MemoryEndpoint(bad, good)
    run = endpoint.start()
    reply = await run.task
    assert (reply.text, reply.transport_retries, len(bad.asked)) == ("good", 1, 1)
    assert good.asked[0] - bad.asked[0] >= 0.25
    assert (run.take_retries(), run.fault, endpoint.pushbacks) == ((cause,), None, 0)


@in_virtual_time
async def test_a_replica_that_fails_fast_uses_up_no_runs_retries():
    """It is always the least busy one."""
    endpoint = MemoryEndpoint(Server("bad", 500), Server("good", seconds=60), retries=2)
    replies = await asyncio.gather(*(endpoint.ask() for _ in range(50)))
    assert {reply.text for reply in replies} == {"good"}


@in_virtual_time
async def test_the_pauses_double_until_the_retries_run_out():
    endpoint = MemoryEndpoint(server := Server("one", 500), retries=5)
    run = endpoint.start()
    with pytest.raises(TransportFault, match="answered 500"):
        await run.task
    pauses = [later - earlier for earlier, later in pairwise(server.asked)]
    for pause, longest in zip(pauses, [0.5, 1, 2, 4, 8], strict=True):
        assert longest / 2 <= pause <= longest + 0.05
    assert (explain(run.fault)[0], endpoint.limiter.held) == ("retries_exhausted", 0)


@in_virtual_time
async def test_a_servers_retry_after_is_obeyed():
    server = Server("one", 429, 200, headers={"Retry-After": "40"})
    await MemoryEndpoint(server).ask()
    assert 40 <= server.asked[1] - server.asked[0] <= 41


@in_virtual_time
async def test_a_refusal_is_asked_of_each_replica_once():
    servers = Server("one", 401), Server("two", 401)
    with pytest.raises(RequestRefused, match="Check the API key"):
        await MemoryEndpoint(*servers).ask()
    assert [len(server.asked) for server in servers] == [1, 1]


@in_virtual_time
async def test_runs_wait_out_an_outage_without_using_up_their_retries():
    one, two = Server("one"), Server("two")
    endpoint = MemoryEndpoint(one, two, retries=2)
    await endpoint.ask()
    one.up = two.up = False
    run = endpoint.start()
    await asyncio.sleep(600)
    assert "Nothing listens" in endpoint.replicas.outage
    assert (run.task.done(), endpoint.limiter.held) == (False, 0)
    two.up = True
    reply = await asyncio.wait_for(run.task, 2)
    assert (reply.text, endpoint.replicas.outage) == ("two", "")
    assert reply.waited >= 600


@in_virtual_time
async def test_an_outage_past_the_endpoints_limit_fails_the_run():
    server = Server("one")
    server.up = False
    run = MemoryEndpoint(server, outage_seconds=60).start()
    await asyncio.sleep(59)
    assert not run.task.done()
    with pytest.raises(ServerDown, match=r"down for more than 60 s\. Nothing listens"):
        await asyncio.wait_for(run.task, 3)
    assert explain(run.fault)[0] == "server_down"


@in_virtual_time
async def test_a_replica_that_hangs_does_not_hold_up_the_other():
    reply = await MemoryEndpoint(Server("hung", listing_seconds=9999), Server("good")).ask()
    assert (reply.text, reply.waited < 0.1) == ("good", True)


@in_virtual_time
async def test_a_refused_request_does_not_wait_for_ever_for_a_replica_that_is_out():
    run = MemoryEndpoint(Server("good", 400), Server("bad", 503)).start()
    with pytest.raises(RequestRefused, match="answered 400"):
        await asyncio.wait_for(run.task, 600)


@in_virtual_time
async def test_a_replica_with_another_model_makes_no_retry_free():
    other = Server("other")
    other.listed = [ServedModel("m", root="other weights")]
    run = MemoryEndpoint(Server("bad", 500), other).start()
    with pytest.raises(TransportFault, match="answered 500"):
        await asyncio.wait_for(run.task, 600)
