"""The worker's Redis client, whose calls can always be cancelled."""

import asyncio
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis

from evalmill_scheduler.protocol.broker import Broker

_CONNECTIONS = 16


def connect(broker: Broker) -> Redis:
    limits = broker.client_options | {"max_connections": _CONNECTIONS, "timeout": None}
    pool = BlockingConnectionPool.from_url(broker.url, **limits)

    class Connection(pool.connection_class):  # type: ignore[misc, name-defined]
        socket_timeout: float | None

        async def send_packed_command(self, *given: Any, **named: Any) -> None:
            # redis-py would time this with `wait_for`, which on Python 3.11 drops a cancellation
            # that comes just as the sending ends.
            seconds, self.socket_timeout = self.socket_timeout, None
            try:
                async with asyncio.timeout(seconds):
                    await super().send_packed_command(*given, **named)
            finally:
                self.socket_timeout = seconds

    pool.connection_class = Connection
    return Redis.from_pool(pool)
