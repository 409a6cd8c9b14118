"""What all the calls of one run or pipeline share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from evalmill.loop.budget import Budget, Meter
from evalmill.loop.checkpoint import Checkpoint
from evalmill.loop.journal import Entry, Journal, MemoryJournal

T = TypeVar("T")


@dataclass
class Session:
    """What a run's calls share. `resources` holds what validators open, until the run ends."""

    journal: Journal
    resources: AsyncExitStack
    checkpoint: Checkpoint | None = None
    meter: Meter | None = None
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    given_up: list[Exception] = field(default_factory=list)
    _opened: dict[Hashable, Any] = field(default_factory=dict)
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def shared(
        self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]
    ) -> T:
        """Opened for the first who asks, and closed when the run ends."""
        async with self._opening:
            if key not in self._opened:
                self._opened[key] = await self.resources.enter_async_context(opener())
        resource: T = self._opened[key]
        return resource

    def admit(self, key: str) -> None:
        if self.meter is not None:
            self.meter.admit(key)

    async def record(self, entry: Entry) -> None:
        if self.meter is not None:
            self.meter.charge(entry)
        await self.journal.record(entry)


@asynccontextmanager
async def open_session(
    identity: tuple[object, ...],
    *,
    checkpoint: str | PathLike[str] | None,
    journal: Journal | None = None,
    budget: Budget | None = None,
) -> AsyncIterator[Session]:
    """`identity` is what a checkpoint must have been made for: the task and the seed."""
    async with AsyncExitStack() as resources:
        file = None
        if checkpoint is not None:
            journal = file = await resources.enter_async_context(
                Checkpoint.open(Path(checkpoint), identity)
            )
        session = Session(MemoryJournal() if journal is None else journal, resources, file)
        if budget is not None:
            entries, seconds = (file.entries.values(), file.seconds) if file else ((), 0.0)
            session.meter = Meter(budget, entries, seconds)
        yield session
