import asyncio
from contextlib import suppress

from evalmill_workers.worker import _end


async def test_a_loop_that_swallows_a_cancellation_still_ends():
    async def deaf_once():
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    task = asyncio.create_task(deaf_once())
    await asyncio.sleep(0)
    async with asyncio.timeout(30):
        await _end([task])
    assert task.cancelled()
