"""Replicas that answer 404, because they lack the model or only say that they have it."""

import asyncio
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from evalmill.model.faults import RequestRefused
from evalmill.model.listing import ServedModel
from evalmill.settings import Terms
from evalmill_workers.faults import ModelChanged, explain
from tests.support import memory_endpoint
from tests.support.memory_endpoint import MemoryEndpoint, Server
from tests.support.virtual_time import in_virtual_time


@pytest.mark.parametrize("replicas", [1, 2, 3])
@pytest.mark.parametrize("runs", [1, 20])
@in_virtual_time
async def test_replicas_that_list_the_model_and_answer_404_are_each_asked_once(replicas, runs):
    servers = [Server(f"r{number}", 404) for number in range(replicas)]
    endpoint = MemoryEndpoint(*servers)
    for run in [endpoint.start() for _ in range(runs)]:
        with pytest.raises(RequestRefused):
            await run.task
        cause, detail = explain(run.fault)
        assert cause == "refused"
        assert "answered 404: The model `m` does not exist" in detail
    assert [len(server.asked) for server in servers] == [runs] * replicas
    assert endpoint.limiter.held == 0


@pytest.mark.parametrize("listing_seconds", [0.01, 0.5, 3.0])
@pytest.mark.parametrize("runs", [1, 20])
@in_virtual_time
async def test_a_good_replica_answers_for_one_that_gives_404(runs, listing_seconds):
    bad, good = Server("bad", 404), Server("good", listing_seconds=listing_seconds)
    endpoint = MemoryEndpoint(bad, good, max_concurrent=4)
    replies = await asyncio.gather(*(endpoint.ask() for _ in range(runs)))
    assert {(reply.text, reply.transport_retries) for reply in replies} == {("good", 0)}
    assert 1 <= len(bad.asked) <= runs


@in_virtual_time
async def test_a_good_replica_is_retried_rather_than_one_that_gave_404():
    bad, good = Server("bad", 404), Server("good", 500, 429, 200)
    reply = await MemoryEndpoint(bad, good).ask()
    assert (reply.text, reply.transport_retries, len(bad.asked)) == ("good", 2, 1)


@in_virtual_time
async def test_a_404_from_replicas_that_loaded_another_model_is_a_changed_model():
    servers = [Server(name, 200, 404) for name in ("one", "two")]
    endpoint = MemoryEndpoint(*servers)
    await asyncio.gather(endpoint.ask(), endpoint.ask())
    for server in servers:
        server.listed = [ServedModel("another")]
    with pytest.raises(ModelChanged, match="served weights, and now serves another"):
        await endpoint.ask()


@in_virtual_time
async def test_other_weights_under_the_same_name_are_never_asked():
    endpoint = MemoryEndpoint(server := Server("one"))
    await endpoint.ask()
    server.listed = [ServedModel("m", root="newer")]
    await asyncio.sleep(2)
    with pytest.raises(ModelChanged, match="now serves newer"):
        await endpoint.ask()
    assert len(server.asked) == 1


@in_virtual_time
async def test_weights_that_only_another_route_shows_are_watched_too(monkeypatch):
    terms = Terms("llama.cpp", weights=("first.gguf",))
    monkeypatch.setattr(memory_endpoint, "ROUTE", replace(memory_endpoint.ROUTE, terms=terms))
    endpoint = MemoryEndpoint(server := Server("one"))
    server.about = AsyncMock(return_value="first.gguf")
    await endpoint.ask()
    server.about.return_value = "second.gguf"
    await asyncio.sleep(2)
    with pytest.raises(ModelChanged, match=r"served first\.gguf, and now serves second"):
        await endpoint.ask()
    assert len(server.asked) == 1
