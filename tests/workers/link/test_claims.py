import asyncio

import pytest

from evalmill_scheduler.protocol.broker import Broker
from evalmill_workers.link import claims
from evalmill_workers.link.redis_client import connect
from tests.support.cluster import kill


@pytest.fixture
def broker(cluster, monkeypatch):
    monkeypatch.setattr(claims.TICKET, "load", bytes.decode)
    cluster.start_redis()
    return Broker(cluster.env["EVALMILL_REDIS_URL"])


async def claim_all(broker, dispatches, on_claim=lambda _: None):
    async with connect(broker) as redis:
        made = claims.Claims(redis, broker, on_claim)
        sending = asyncio.create_task(made.send_forever())
        found = await asyncio.gather(*map(made.claim, dispatches))
        sending.cancel()
    assert made.pending == set()
    return found


async def test_a_rush_of_tickets_takes_one_call_and_each_goes_to_one_worker(cluster, broker):
    ids, heard = [f"a:{number}" for number in range(500)], []
    cluster.store.hset(broker.key("tickets"), mapping={each: each for each in ids})
    ours, theirs = await asyncio.gather(
        claim_all(broker, [*ids, "withdrawn", ids[0]], heard.append), claim_all(broker, ids[::-1])
    )
    assert sorted(filter(None, ours + theirs)) == sorted(ids)
    assert heard == [*ids, "withdrawn"]
    assert cluster.store.info("commandstats")["cmdstat_hmget"]["calls"] == 2


async def test_without_redis_nothing_is_claimed(cluster, broker):
    kill(cluster.redis)
    assert await claim_all(broker, ["a:1", "a:2"]) == [None, None]
