import asyncio

import pytest

from evalmill_cli.processes.private_redis import private_redis
from evalmill_scheduler.protocol.broker import Broker
from evalmill_workers.link.redis_client import connect


async def a_command(redis):
    await redis.incr("count")


async def a_pipeline(redis):
    await redis.pipeline(transaction=False).incr("count").get("count").execute()


@pytest.mark.parametrize("call", [a_command, a_pipeline])
async def test_a_cancellation_ends_a_call_at_whichever_step_it_comes(tmp_path, call):
    async def until_cancelled(redis):
        while not asyncio.current_task().cancelling():
            await call(redis)

    with private_redis(tmp_path) as url:
        async with connect(Broker(url)) as redis:
            for steps in range(1, 60):
                await redis.ping()
                task = asyncio.create_task(until_cancelled(redis))
                for _ in range(steps):
                    await asyncio.sleep(0)
                task.cancel()
                await asyncio.wait([task])
                assert task.cancelled(), f"swallowed after {steps} steps"
                assert await redis.echo("mine") == b"mine"
