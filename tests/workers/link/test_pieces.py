import asyncio
import os
import random
from types import SimpleNamespace

import pytest

from evalmill.benchmarks.store import MissingTests, TestStore
from evalmill_scheduler.dispatch.piece_server import serving_pieces
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.pieces import CHUNK_BYTES
from evalmill_workers.link import pieces as module
from evalmill_workers.link.pieces import KeptPieces, Pieces
from evalmill_workers.link.redis_client import connect
from tests.support.cluster import Cluster, kill

DATA = random.Random(0).randbytes(3 * CHUNK_BYTES + 5)


@pytest.fixture
async def ends(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path / "worker"))
    monkeypatch.setattr(module, "_FIRST_PATIENCE_SECONDS", 0.3)
    with Cluster(tmp_path) as cluster:
        cluster.start_redis()
        broker, store = Broker(cluster.env["EVALMILL_REDIS_URL"]), TestStore(tmp_path / "tests")
        redis = connect(broker)
        pieces = Pieces(redis, broker, SimpleNamespace(confirmed=lambda: asyncio.sleep(0)))
        yield SimpleNamespace(cluster=cluster, broker=broker, store=store, read=pieces.read)
        await redis.aclose()


async def test_a_piece_travels_once_and_through_a_full_redis(ends):
    digest, redis = ends.store.put(DATA), ends.cluster.store
    redis.config_set("maxmemory", 1)
    with serving_pieces(ends.broker, ends.store):
        assert await asyncio.gather(*(ends.read(digest) for _ in range(5))) == [DATA] * 5
        assert await ends.read(digest) == DATA
    assert len(DATA) < redis.info("stats")["total_net_output_bytes"] < 2 * len(DATA)
    assert redis.keys() == []


async def test_a_scheduler_and_a_redis_that_are_away_are_waited_for(ends):
    digest = ends.store.put(DATA)
    reading = asyncio.create_task(ends.read(digest))
    while "cmdstat_publish" not in ends.cluster.store.info("commandstats"):
        await asyncio.sleep(0.01)
    kill(ends.cluster.redis)
    with serving_pieces(ends.broker, ends.store):
        await asyncio.to_thread(ends.cluster.start_redis)
        assert await reading == DATA


async def test_a_damaged_piece_is_missing_until_it_is_stored_again(ends):
    digest = ends.store.put(DATA)
    ends.store.path(digest).write_bytes(DATA[::-1])
    with serving_pieces(ends.broker, ends.store):
        for _ in ("damaged", "gone"):
            with pytest.raises(MissingTests, match="The scheduler has lost"):
                await ends.read(digest)
        ends.store.put(DATA)
        assert await ends.read(digest) == DATA


def test_the_pieces_used_least_lately_make_room(tmp_path):
    store = TestStore(tmp_path)
    first, second, third = (store.put(bytes([number]) * 100) for number in range(3))
    for age, digest in enumerate((first, second, third)):
        os.utime(store.path(digest), (age, age))
    kept = KeptPieces(store, room=350)
    kept.read(first)
    kept.keep(b"new" * 33)
    assert [store.has(each) for each in (first, second, third)] == [True, False, True]
    assert len(list(tmp_path.iterdir())) == 3
