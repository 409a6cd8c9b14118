import asyncio

import pytest

from evalmill.model.faults import NotSent
from tests.support.memory_endpoint import MemoryEndpoint, Server
from tests.support.virtual_time import in_virtual_time


def one_at_a_time(*statuses):
    server = Server("one", *statuses, seconds=10)
    return server, MemoryEndpoint(server, max_concurrent=1)


@in_virtual_time
async def test_time_in_the_queue_is_told_apart_from_the_time_at_the_server():
    _, endpoint = one_at_a_time()
    replies = await asyncio.gather(*(endpoint.ask() for _ in range(3)))
    assert [reply.waited for reply in replies] == pytest.approx([0, 10, 20], abs=0.1)


@in_virtual_time
async def test_a_pause_before_a_retry_counts_as_waiting():
    server, endpoint = one_at_a_time(500, 500, 200)
    reply = await endpoint.ask()
    assert reply.waited == server.asked[-1] >= 0.75


@in_virtual_time
async def test_sweeps_take_turns_and_the_oldest_run_of_each_goes_first():
    _, endpoint = one_at_a_time()
    replies = await asyncio.gather(*(endpoint.start(sweep).task for sweep in "aaabb"))
    assert [round(reply.waited / 10) for reply in replies] == [0, 2, 4, 1, 3]


@in_virtual_time
async def test_requests_are_spread_over_the_replicas():
    servers = [Server(name) for name in ("one", "two", "three")]
    endpoint = MemoryEndpoint(*servers)
    await asyncio.gather(*(endpoint.ask() for _ in range(12)))
    assert [len(server.asked) for server in servers] == [4, 4, 4]


@in_virtual_time
async def test_a_run_cancelled_at_the_server_or_in_the_queue_frees_its_place():
    server, endpoint = one_at_a_time()
    sending, queued, last = (endpoint.start() for _ in range(3))
    await asyncio.sleep(3)
    assert (endpoint.limiter.held, endpoint.limiter.wanted) == (1, 2)
    queued.stop()
    sending.stop()
    assert (await last.task).waited == pytest.approx(3, abs=0.1)
    assert (len(server.asked), endpoint.limiter.held, endpoint.limiter.wanted) == (2, 0, 0)


@in_virtual_time
async def test_a_cancellation_frees_the_place_at_whichever_step_it_comes():
    server, endpoint = one_at_a_time()
    sent = set()
    for steps in range(20):
        await endpoint.ask()
        before, run = len(server.asked), endpoint.start()
        for _ in range(steps):
            await asyncio.sleep(0)
        run.stop()
        await asyncio.wait([run.task])
        assert (run.task.cancelled(), endpoint.limiter.held, endpoint.limiter.wanted) == (1, 0, 0)
        sent.add(len(server.asked) - before)
    assert sent == {0, 1}


@in_virtual_time
async def test_a_run_cancelled_while_its_replica_is_checked_frees_its_place():
    server, endpoint = one_at_a_time(500, 200)
    server.listing_seconds = 5
    _, second = endpoint.start(), endpoint.start()
    await asyncio.sleep(5.1)
    assert (len(server.asked), endpoint.limiter.held) == (1, 1)
    second.stop()
    await asyncio.wait([second.task])
    assert endpoint.limiter.held == 0


@in_virtual_time
async def test_a_recalled_run_keeps_the_reply_on_its_way_and_asks_for_no_other():
    server, endpoint = one_at_a_time()
    sending, queued = endpoint.start(), endpoint.start()
    await asyncio.sleep(3)
    sending.hand_back()
    queued.hand_back()
    assert (await sending.task).text == "one"
    assert (queued.task.cancelled(), len(server.asked)) == (True, 1)


@in_virtual_time
async def test_nothing_is_asked_while_the_scheduler_is_out_of_touch():
    server, endpoint = one_at_a_time()
    _, queued = endpoint.start(), endpoint.start()
    await asyncio.sleep(3)
    endpoint.scheduler.answers.clear()
    await asyncio.sleep(60)
    assert (len(server.asked), endpoint.limiter.held) == (1, 0)
    endpoint.scheduler.answers.set()
    assert (await queued.task).text == "one"


@in_virtual_time
async def test_a_request_held_back_at_the_last_moment_waits_and_is_no_retry():
    class Frozen(Server):
        async def ask(self, *given):
            if not frozen:
                frozen.append(self)
                endpoint.scheduler.answers.clear()
                raise NotSent
            return await super().ask(*given)

    frozen, server = [], Frozen("one")
    endpoint = MemoryEndpoint(server, retries=0)
    run = endpoint.start()
    await asyncio.sleep(60)
    assert (frozen, server.asked, endpoint.limiter.held) == ([server], [], 0)
    endpoint.scheduler.answers.set()
    reply = await run.task
    assert (reply.text, reply.transport_retries, run.fault) == ("one", 0, None)


@in_virtual_time
async def test_under_a_budget_a_reply_keeps_its_place_until_it_is_counted():
    server, endpoint = one_at_a_time()
    endpoint.scheduler.records.clear()
    first, second = (endpoint.start(budgeted=True) for _ in range(2))
    await asyncio.sleep(60)
    assert (first.task.done(), len(server.asked)) == (True, 1)
    endpoint.scheduler.records.set()
    assert (await second.task).waited == pytest.approx(60, abs=0.1)
