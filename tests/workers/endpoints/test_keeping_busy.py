"""Whole sweeps' worth of requests to sick or crowded servers, with the limiter's real script."""

import asyncio
import random
from collections import Counter

import pytest

from evalmill.model.address import parse_address
from evalmill.model.faults import TransportFault
from evalmill.model.refusals import fault_for
from evalmill.reply import Reply
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_workers.endpoints.clock import clock
from tests.support.cluster import Cluster
from tests.support.memory_endpoint import MemoryEndpoint, Server
from tests.support.virtual_time import in_virtual_time

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running_redis(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("redis")) as cluster:
        cluster.start_redis()
        yield cluster.store


@pytest.fixture
def redis(running_redis):
    running_redis.flushall()
    return running_redis


class Gpu(Server):
    """Answers in 5 to 15 s. It gives `status` to all, or 429 past `room`. `doomed` seeds hang."""

    def __init__(self, name, status=200, room=10_000, doomed=lambda seed: False, timeout=60):
        super().__init__(name)
        self.status, self.room, self.doomed, self.timeout = status, room, doomed, timeout
        self.in_flight, self.seeds, self.answered, self.turned_away = 0, [], [], 0

    def seconds_for(self, seed):
        return random.Random(seed).uniform(5, 15)

    async def ask(self, settings, prompt, seed, terms, begun):
        self.seeds.append(seed)
        if (status := 429 if self.in_flight >= self.room else self.status) != 200:
            self.turned_away += 1
            await asyncio.sleep(0.005)
            raise fault_for(status, {}, b"", parse_address(self.url))
        self.in_flight += 1
        try:
            begun()
            seconds = self.timeout if self.doomed(seed) else self.seconds_for(seed)
            await asyncio.sleep(min(seconds, self.timeout))
            if seconds >= self.timeout:
                raise TransportFault("No reply came.", "timeout")
        finally:
            self.in_flight -= 1
        self.answered.append(clock())
        return Reply(self.name)


async def sweep(workers, runs, capacity=128):
    """The scheduler's own lane feeds the workers. Returns the seeds of the runs that failed."""
    lane, failed = Lane("a", "gpu", ()), []
    lane.restart(iter(range(runs)))

    async def thread(endpoint):
        while (seed := lane.take()) is not None:
            put_off, charges = lane.put_off.get(seed, ()), lane.charges.get(seed, ())
            run = endpoint.start(seed=seed, put_off=put_off, charges=charges)
            await asyncio.wait([run.task])
            if run.task.cancelled():
                lane.give_back(seed, run.released())
            elif run.task.exception():
                failed.append(seed)

    await asyncio.gather(*(thread(each) for _ in range(capacity) for each in workers))
    return failed


def workers_of(servers, redis, count=1, **limits):
    limits = {"max_concurrent": 64, **limits}
    return [MemoryEndpoint(*servers, redis=redis, worker=f"w{n}", **limits) for n in range(count)]


def pace(*servers, between):
    """As a share of what one slot gives, at 10 s a reply."""
    start, end = between
    return 10 * sum(start <= at < end for each in servers for at in each.answered) / (end - start)


@in_virtual_time
async def test_one_request_in_twenty_that_outlasts_its_timeout_leaves_the_others_their_pace(redis):
    gpu = Gpu("gpu", doomed=lambda seed: seed % 20 == 0, timeout=40)
    failed = await sweep(workers_of([gpu], redis), 1600)
    assert sorted(failed) == list(range(0, 1600, 20))
    assert pace(gpu, between=(0, 250)) >= 0.8 * 64
    assert max(Counter(gpu.seeds).values()) == 3
    assert len(set(gpu.seeds[:1550])) == 1550, "one was sent again ahead of the others"


@in_virtual_time
async def test_timeouts_from_a_crowded_server_lower_the_limit_and_fail_no_run(redis):
    gpu = Gpu("gpu", timeout=30)
    # Sixteen at a time are answered in 10 s, and more share the same speed.
    gpu.seconds_for = lambda seed: random.Random(seed).uniform(8, 12) * max(1, gpu.in_flight / 16)
    assert await sweep(workers_of([gpu], redis), 800) == []
    assert pace(gpu, between=(100, 500)) >= 0.8 * 16


@pytest.mark.parametrize(("status", "workers"), [(503, 2), (404, 2), (429, 1), (500, 1), (401, 1)])
@in_virtual_time
async def test_one_bad_replica_in_four_leaves_the_others_full_and_fails_no_run(
    redis, status, workers
):
    bad, good = Gpu("bad", status), [Gpu(f"good{number}") for number in range(3)]
    assert await sweep(workers_of([bad, *good], redis, workers), 400) == []
    assert pace(*good, between=(15, 55)) >= 0.95 * 64
    assert bad.turned_away <= 64 + 10 * workers


@in_virtual_time
async def test_a_replica_that_was_taken_out_is_named_and_gets_its_share_once_it_is_well(redis):
    bad, good = Gpu("bad", 404), Gpu("good")
    (worker,) = workers_of([bad, good], redis)
    going = asyncio.create_task(sweep([worker], 1200))
    await asyncio.sleep(100)
    assert "answered 404" in worker.replicas.troubles[bad.url]
    bad.status = 200
    await asyncio.sleep(60)
    assert (worker.replicas.troubles, bad.in_flight >= 28) == ({}, True)
    assert await going == []


@pytest.mark.parametrize(("room", "workers"), [(4, 1), (50, 2)])
@in_virtual_time
async def test_a_rush_of_429s_wastes_a_bounded_number_of_requests(redis, room, workers):
    gpu, runs = Gpu("gpu", room=room), 12 * room
    assert await sweep(workers_of([gpu], redis, workers, max_concurrent=200), runs, 256) == []
    assert gpu.turned_away <= 200 + runs / 4
    assert pace(gpu, between=(20, 100)) >= 0.85 * room


@in_virtual_time
async def test_the_limit_is_back_within_seconds_of_a_spell_of_429s(redis):
    gpu = Gpu("gpu")
    going = asyncio.create_task(sweep(workers_of([gpu], redis), 600))
    await asyncio.sleep(20)
    gpu.status = 429
    await asyncio.sleep(20)
    gpu.status = 200
    await asyncio.sleep(15)
    assert (gpu.in_flight >= 60, gpu.turned_away <= 64 + 2 * 20) == (True, True)
    assert await going == []


@in_virtual_time
async def test_a_report_costs_redis_the_same_commands_however_many_workers_there_are(redis):
    workers = workers_of([Gpu("gpu")], redis, 100)
    redis.config_resetstat()
    for each in workers * 3:
        await each.limiter.report()
    calls = {name: each["calls"] for name, each in redis.info("commandstats").items()}
    assert calls["cmdstat_hgetall"] == 1
    assert calls["cmdstat_hset"] >= 300
