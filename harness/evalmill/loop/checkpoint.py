"""The library's journal, kept in a file."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from evalmill.concurrency import in_thread
from evalmill.hashing import content_hash
from evalmill.loop.checkpoint_file import CheckpointFile, damaged
from evalmill.loop.journal import Entry, MemoryJournal
from evalmill.loop.result import Decision
from evalmill.loop.review import Review, ReviewNeeded, ReviewQueue, waiting_line


class Checkpoint(MemoryJournal):
    """A run's journal in a file. `seconds` is how long earlier processes worked on it."""

    def __init__(self, file: CheckpointFile) -> None:
        super().__init__()
        self.path = file.path
        self.seconds = 0.0
        for line in file.lines:
            if "entry" in line:
                try:
                    entry = Entry.from_dict(line["entry"])
                    self.seconds = max(self.seconds, line["clock"])
                except (KeyError, TypeError, ValueError, AttributeError):
                    raise damaged(file.path, line["line"]) from None
                self.entries[entry.key] = entry
        self._file = file
        self._reviews = ReviewQueue(file.path, file.lines)
        self._asked: dict[str, Review] = {}
        self._started = time.monotonic() - self.seconds

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, identity: tuple[object, ...]) -> AsyncIterator["Checkpoint"]:
        file = await in_thread(lambda: CheckpointFile(path, identity=content_hash(*identity)))
        try:
            checkpoint = cls(file)
            try:
                yield checkpoint
            except Exception as error:
                await checkpoint._list_reviews(complete=isinstance(error, ReviewNeeded))
                raise
            await checkpoint._list_reviews(complete=True)
        finally:
            file.close()

    async def record(self, entry: Entry) -> None:
        line = {"entry": entry.to_dict(), "clock": round(time.monotonic() - self._started, 6)}
        await in_thread(lambda: self._file.append(line))
        self.entries[entry.key] = entry

    def decision(self, review: Review) -> Decision:
        """What the person decided. If they have not yet, the run stops here."""
        if review.key not in self._reviews.decisions:
            self._asked[review.key] = review
            raise ReviewNeeded(self.path)
        return self._reviews.decisions[review.key]

    async def _list_reviews(self, *, complete: bool) -> None:
        """A run that got as far as it can also withdraws the reviews it no longer asks for."""
        waiting = self._asked if complete else self._reviews.waiting | self._asked
        if waiting.keys() != self._reviews.waiting.keys():
            line = waiting_line(waiting[key] for key in sorted(waiting))
            await in_thread(lambda: self._file.append(line))
