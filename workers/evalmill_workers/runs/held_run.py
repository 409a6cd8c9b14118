"""A run that this worker holds: its journal, and when it may start or be handed back."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import replace

from evalmill.loop.journal import Entry
from evalmill.loop.keys import ONCE, SELECT
from evalmill_scheduler.protocol.messages import Checkpointed, Released, Ticket
from evalmill_workers.link.outbox import Outbox

# The model whose reply is about to be recorded. Calls that run side by side have a task each.
ANSWERED_BY: ContextVar[str] = ContextVar("answered_by", default="")
# A reply is in the journal within a turn of the loop. This is ample.
_SETTLING_SECONDS = 0.02
_ALWAYS_REPLAYED = (ONCE, f"{SELECT}/")


class HeldRun:
    """A run in hand. `fault` is its first infrastructure fault, even if a plugin swallowed it.

    `testing` counts its calls that are in a sandbox or wait for one.
    """

    def __init__(self, ticket: Ticket, outbox: Outbox) -> None:
        self.ticket = ticket
        self.task: asyncio.Task[object] | None = None
        self.fault: Exception | None = None
        self.recalled = False
        self.retries: list[str] = []
        self.put_off = dict(ticket.put_off)
        self.charges = {each.seed: each for each in ticket.charges}
        self.testing = 0
        self._outbox = outbox
        self.entries = {entry.key: entry for entry in ticket.entries}
        self._wanted: set[str] = set()
        self._waiting = self._sending = 0

    def recall(self, key: str) -> Entry | None:
        if key.startswith(_ALWAYS_REPLAYED):
            self._wanted.add(key)
        return self.entries.get(key)

    def used_entries(self) -> Iterator[Entry]:
        """Without a judgement of other answers, or what another cell asked under the same name."""
        wanted = tuple(f"{key}/" for key in self._wanted if key in self.entries)
        for key, entry in self.entries.items():
            if not key.startswith(_ALWAYS_REPLAYED) or f"{key}/".startswith(wanted):
                yield entry

    async def record(self, entry: Entry) -> None:
        model = ANSWERED_BY.get()
        ANSWERED_BY.set("")
        if model not in ("", self.ticket.routes[""].settings.name):
            entry = replace(entry, model=model)
        self.entries[entry.key] = entry
        # After a fault only a model's own replies are sound: all else may rest on the fault.
        if model or self.fault is None:
            self._outbox.put(Checkpointed(self.ticket.id, entry, model, self.take_retries()))

    def note_fault(self, fault: Exception) -> None:
        self.fault = self.fault or fault

    def take_retries(self) -> tuple[str, ...]:
        retries, self.retries = self.retries, []
        return tuple(retries)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Nothing is lost if the run stops here."""
        self._waiting += 1
        self._stop_if_due()
        try:
            yield
        finally:
            self._waiting -= 1

    @contextmanager
    def sending(self) -> Iterator[None]:
        """A reply is being paid for, so the run must not stop."""
        self._sending += 1
        try:
            yield
        finally:
            self._sending -= 1
            if self.recalled:
                asyncio.get_running_loop().call_later(_SETTLING_SECONDS, self._stop_if_due)

    def hand_back(self) -> None:
        """Stop in place of the next model request."""
        self.recalled = True
        self._stop_if_due()

    def go_last(self, seed: int, retries: int) -> None:
        """Its request timed out, and is not sent again until the sweep's other runs have gone."""
        self.put_off[seed] = retries
        self.hand_back()

    def released(self, pause: str = "") -> Released:
        put_off, charges = tuple(self.put_off.items()), tuple(self.charges.values())
        return Released(self.ticket.id, pause, self.take_retries(), put_off, charges)

    def stop(self) -> None:
        self.recalled = True
        if self.task and not self.task.cancelling():
            self.task.cancel()

    def _stop_if_due(self) -> None:
        if self.recalled and self._waiting and not self._sending:
            self.stop()


class Isolation:
    """A lock that ordinary runs share, and that one which may kill its worker has to itself."""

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
