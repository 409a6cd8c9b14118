"""Letting a run that may kill its worker have the worker to itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalmill_workers.runs.held_run import HeldRun


class Isolation:
    """A lock that ordinary runs share, and that a run which goes alone has to itself."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    @asynccontextmanager
    async def admit(self, run: HeldRun) -> AsyncIterator[None]:
        """A run that goes alone keeps the door shut, from before the others leave until it does."""
        alone = run.ticket.alone
        with run.waiting():
            await self._door.acquire()
        try:
            if alone:
                with run.waiting():
                    await self._empty.wait()
                yield
                return
        finally:
            self._door.release()
        self._inside += 1
        self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()
