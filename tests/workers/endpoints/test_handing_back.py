"""Two workers, each of which steps aside when it seems cut off, by the scheduler's own rule."""

import asyncio
from types import SimpleNamespace

import pytest

from evalmill.model.faults import TransportFault
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_scheduler.dispatch.roster import Reach
from evalmill_workers.faults import explain
from tests.support.memory_endpoint import MemoryEndpoint, Server
from tests.support.virtual_time import in_virtual_time


class Pair:
    """A worker for each server, all under one endpoint. `failed` has the cause by seed."""

    def __init__(self, *servers):
        self.workers = {str(n): MemoryEndpoint(e, worker=str(n)) for n, e in enumerate(servers)}
        self.failed, self._held, self._left = {}, {name: set() for name in self.workers}, 0
        self._lane = Lane("a", "gpu", ())

    async def sweep(self, runs, capacity=4):
        self._lane.restart(iter(range(runs)))
        self._left = runs
        threads = (self._take_runs(name) for _ in range(capacity) for name in self.workers)
        await asyncio.gather(self._beat(), *threads)

    async def _beat(self):
        while self._left:
            news = {name: {"gpu": each.client.news()} for name, each in self.workers.items()}
            beats = [
                SimpleNamespace(worker=name, outages={}, fingerprints={}, endpoints=its)
                for name, its in news.items()
            ]
            reach = Reach(beats, {})
            for name, worker in self.workers.items():
                worker.replicas.works_elsewhere = bool(reach.reached_without(name, ["gpu"]))
                for run in self._held[name] if worker.replicas.cut_off else ():
                    run.hand_back()
            await asyncio.sleep(1)

    async def _take_runs(self, name):
        worker, lane = self.workers[name], self._lane
        while self._left:
            if not worker.replicas.wants_no_runs and (seed := lane.take()) is not None:
                carried = {"put_off": lane.put_off.get(seed, ())}
                run = worker.start(seed=seed, charges=lane.charges.get(seed, ()), **carried)
                self._held[name].add(run)
                await asyncio.wait([run.task])
                self._held[name].remove(run)
                if run.task.cancelled():
                    lane.give_back(seed, run.released())
                elif error := run.task.exception():
                    self.failed[seed] = explain(error)[0]
                self._left -= not run.task.cancelled()
            await asyncio.sleep(0.7 if name == "0" else 1.1)


class Hanging(Server):
    async def ask(self, *_):
        await asyncio.sleep(self.seconds)
        raise TransportFault("No reply came.", "timeout")


class Streaming(Server):
    async def ask(self, settings, prompt, seed, terms, begun):
        if self.statuses == [200]:
            begun()
        return await super().ask(settings, prompt, seed, terms, begun)


@in_virtual_time
async def test_a_request_that_times_out_on_every_worker_is_not_handed_back_for_ever():
    pair = Pair(server := Hanging("gpu", seconds=100), server)
    for worker in pair.workers.values():
        # As at a sweep's end, when only the slow requests are left.
        with pytest.raises(TransportFault):
            await worker.ask()
    await asyncio.sleep(100)
    await asyncio.wait_for(pair.sweep(1), 3600)
    assert pair.failed == {0: "retries_exhausted"}


@in_virtual_time
async def test_a_worker_whose_requests_all_hang_fails_no_run():
    pair = Pair(Hanging("gpu", seconds=100), Server("gpu", seconds=10))
    await asyncio.wait_for(pair.sweep(200), 3600)
    assert pair.failed == {}


@in_virtual_time
async def test_a_worker_that_is_refused_while_its_earlier_replies_stream_on_fails_no_run():
    walled, sound = Streaming("gpu", seconds=120), Streaming("gpu", seconds=5)
    pair = Pair(walled, sound)
    earlier = []
    for _ in range(20):
        earlier.append(pair.workers["0"].start().task)
        await asyncio.sleep(3)
    walled.statuses = [403]
    await pair.sweep(100)
    await asyncio.gather(*earlier)
    assert pair.failed == {}


@in_virtual_time
async def test_one_refused_prompt_does_not_keep_a_worker_out_until_a_long_reply_ends():
    pair = Pair(server := Streaming("gpu", seconds=600))
    (worker,) = pair.workers.values()
    worker.replicas.works_elsewhere = True
    for _ in range(2):
        server.statuses = [403]
        refused = worker.start()
        await asyncio.sleep(0.5)
        refused.stop()
        server.statuses = [200]
        worker.start()
        await asyncio.sleep(5)
        assert not worker.replicas.cut_off


@in_virtual_time
async def test_one_stray_refusal_on_the_sound_worker_fails_none_of_the_cut_off_ones_runs():
    pair = Pair(Server("gpu", 403), Server("gpu", *[200] * 30, 403, 200, seconds=20))
    await asyncio.wait_for(pair.sweep(200), 7200)
    assert list(pair.failed.values()) == ["refused"]


@in_virtual_time
async def test_a_worker_that_gets_errors_while_an_earlier_reply_streams_on_fails_no_run():
    walled, sound = Streaming("gpu", seconds=300), Streaming("gpu", seconds=5)
    pair = Pair(walled, sound)
    earlier = pair.workers["0"].start().task
    await asyncio.sleep(3)
    walled.statuses = [502]
    await asyncio.wait_for(pair.sweep(400), 3600)
    await earlier
    assert pair.failed == {}


@in_virtual_time
async def test_a_prompt_that_every_worker_is_refused_fails_early_and_alone():
    class Filtering(Streaming):
        async def ask(self, settings, prompt, seed, terms, begun):
            seeds.append(seed)
            self.statuses = [403 if seed == 20 else 200]
            return await super().ask(settings, prompt, seed, terms, begun)

    seeds, pair = [], Pair(*(Filtering("gpu") for _ in range(6)))
    await asyncio.wait_for(pair.sweep(400), 3600)
    assert pair.failed == {20: "refused"}
    assert 20 not in seeds[100:]
