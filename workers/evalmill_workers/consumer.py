"""Celery's side of a worker: a thread for each run, which waits while the event loop drives it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from celery.worker import state
from kombu.connection import Connection
from kombu.transport.redis import QoS

from evalmill_scheduler.protocol.broker import RUN_TASK, Broker


class _EagerConnection(Connection):
    """Kombu's pauses grow to half a minute, and workers would idle with Redis back."""

    def ensure_connection(self, *given: Any, **named: Any) -> Any:
        pauses = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 2}
        return super().ensure_connection(*given, **pauses | named)  # type: ignore[no-untyped-call]


class Consumer:
    """Celery keeps global state, so a process has one of these, once."""

    def __init__(
        self,
        broker: Broker,
        name: str,
        threads: int,
        take: Callable[[str], Coroutine[Any, Any, None]],
    ) -> None:
        loop = asyncio.get_running_loop()
        app = broker.celery()
        # The pool's threads look tasks up in the default app.
        app.set_default()
        app.amqp.Connection = _EagerConnection
        # Leases bring runs back. Kombu would too, or else leave them in a temporary file.
        QoS.restore_at_shutdown = False

        def run(dispatch: str) -> None:
            with suppress(CancelledError):
                asyncio.run_coroutine_threadsafe(take(dispatch), loop).result()

        app.task(name=RUN_TASK, shared=False)(run)
        self._controller = app.WorkController(
            hostname=f"evalmill@{name}",
            pool_cls="threads",
            concurrency=threads,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._thread = threading.Thread(target=self._controller.start, name="celery", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Take no more messages. Returns at once."""
        state.should_stop = 0
        if hub := self._controller.hub:
            hub.call_soon(lambda: None)
