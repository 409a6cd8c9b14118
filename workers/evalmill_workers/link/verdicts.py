"""Verdicts shared through Redis, so that a program runs once across the cluster."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_workers.link.heartbeats import Heartbeats

# A problem's samples run within minutes of each other, and each worker has a cache of its own.
_KEPT_SECONDS = 300
_POLL_SECONDS = (0.01, 0.5)
_CLAIMED = b""


class RedisVerdicts:
    """The cluster's shared verdicts. If Redis is away or full, the program just runs here."""

    def __init__(self, redis: Any, broker: Broker, heartbeats: Heartbeats) -> None:
        self._redis, self._broker, self._heartbeats = redis, broker, heartbeats

    async def once(self, key: str, compute: Callable[[], Awaitable[str]]) -> str:
        if self._heartbeats.reply.workers < 2 or not self._heartbeats.in_touch:
            return await compute()
        key = self._broker.key("verdict", key)
        try:
            if (known := await self._find_or_claim(key)) is not None:
                return known
        except REDIS_FAULTS:
            return await compute()
        renewing = asyncio.create_task(self._renew(key))
        try:
            verdict = await compute()
        finally:
            renewing.cancel()
        with suppress(*REDIS_FAULTS):
            await self._redis.set(key, verdict.encode(errors="surrogatepass"), ex=_KEPT_SECONDS)
        return verdict

    @property
    def _claim_ms(self) -> int:
        return int(self._heartbeats.reply.lease * 1000)

    async def _find_or_claim(self, key: str) -> str | None:
        pause, longest = _POLL_SECONDS
        while not await self._redis.set(key, _CLAIMED, nx=True, px=self._claim_ms):
            if known := await self._redis.get(key):
                return str(known.decode(errors="surrogatepass"))
            await asyncio.sleep(pause)
            pause = min(2 * pause, longest)
        return None

    async def _renew(self, key: str) -> None:
        """The claim lapses with this worker, and another then takes it."""
        with suppress(*REDIS_FAULTS):
            while True:
                await asyncio.sleep(self._claim_ms / 3000)
                await self._redis.pexpire(key, self._claim_ms)
