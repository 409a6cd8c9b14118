"""Claiming tickets. Hundreds can come at once, and one call to Redis takes them all."""

import asyncio
from collections.abc import Callable
from typing import Any

from evalmill_scheduler.protocol.broker import REDIS_FAULTS, Broker
from evalmill_scheduler.protocol.messages import TICKET, Ticket


class Claims:
    """`pending` has the dispatches being claimed, and `on_claim` hears of each as it comes."""

    def __init__(self, redis: Any, broker: Broker, on_claim: Callable[[str], None]) -> None:
        self._redis, self._tickets, self._on_claim = redis, broker.key("tickets"), on_claim
        self.pending: set[str] = set()
        self._next: dict[str, asyncio.Future[bytes | None]] = {}
        self._due = asyncio.Event()

    async def claim(self, dispatch: str) -> Ticket | None:
        """Whoever deletes the ticket has the run. If Redis is away, its lease lapses."""
        if dispatch in self.pending:
            return None
        self.pending.add(dispatch)
        self._on_claim(dispatch)
        claimed = self._next[dispatch] = asyncio.get_running_loop().create_future()
        self._due.set()
        try:
            body = await claimed
        finally:
            self.pending.remove(dispatch)
        return TICKET.load(body) if body else None

    async def send_forever(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            batch, self._next = self._next, {}
            pipe = self._redis.pipeline(transaction=False).hmget(self._tickets, list(batch))
            for dispatch in batch:
                pipe.hdel(self._tickets, dispatch)
            try:
                bodies, *deleted = await pipe.execute()
            except REDIS_FAULTS:
                bodies = deleted = [None] * len(batch)
            for claimed, body, mine in zip(batch.values(), bodies, deleted, strict=True):
                if not claimed.done():
                    claimed.set_result(body if mine else None)
