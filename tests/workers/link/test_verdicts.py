import asyncio
from types import SimpleNamespace

import pytest

from evalmill_cli.processes.private_redis import private_redis
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.messages import HeartbeatReply
from evalmill_workers.link.redis_client import connect
from evalmill_workers.link.verdicts import RedisVerdicts


@pytest.fixture
def heartbeats():
    return SimpleNamespace(reply=HeartbeatReply(1, lease=1.0, workers=2), in_touch=True)


@pytest.fixture
async def workers(tmp_path, heartbeats):
    with private_redis(tmp_path) as url:
        async with connect(Broker(url)) as redis:
            yield redis, *(RedisVerdicts(redis, Broker(url), heartbeats) for _ in range(2))


async def test_a_program_that_two_workers_get_together_runs_once(workers, heartbeats, monkeypatch):
    heartbeats.reply = HeartbeatReply(1, lease=600.0, workers=2)
    redis, runs = workers[0], []
    found_claimed, get = asyncio.Event(), redis.get

    async def noticed(key):
        found = await get(key)
        found_claimed.set()
        return found

    async def compute():
        runs.append(1)
        await asyncio.wait_for(found_claimed.wait(), 60)
        return "verdict"

    monkeypatch.setattr(redis, "get", noticed)
    assert await asyncio.gather(*(w.once("k", compute) for w in workers[1:])) == ["verdict"] * 2
    assert len(runs) == 1


async def test_a_claim_that_was_abandoned_lapses_and_a_full_redis_is_no_fault(workers):
    redis, first, second = workers

    async def broken():
        raise OSError

    async def compute():
        return "verdict"

    with pytest.raises(OSError):
        await first.once("k", broken)
    assert await second.once("k", compute) == "verdict"
    await redis.config_set("maxmemory", 1)
    assert await second.once("other", compute) == "verdict"


async def test_a_claim_lapses_once_its_computation_has_failed(workers, monkeypatch):
    redis, first, second = workers
    renewing, renew = asyncio.Event(), redis.pexpire

    async def noticed(*arguments):
        renewing.set()
        await renew(*arguments)

    async def broken():
        await renewing.wait()
        raise OSError

    monkeypatch.setattr(redis, "pexpire", noticed)
    with pytest.raises(OSError):
        await first.once("k", broken)
    async with asyncio.timeout(30):
        assert await second.once("k", lambda: asyncio.sleep(0, "verdict")) == "verdict"
