"""The checkpoint: a run records each result that cost something, and recalls it on resuming."""

from dataclasses import dataclass
from typing import Protocol

from evalmill.reply import Reply
from evalmill.verdict import Verdict

# The key of a run's first generation. Cells that differ only in their harness share it.
FIRST_GENERATION = "1/generate"


@dataclass(frozen=True)
class Entry:
    """One model call's reply or one verdict, under a key that is the same on every replay."""

    key: str
    seconds: float
    reply: Reply | None = None
    verdict: Verdict | None = None


class Journal(Protocol):
    def recall(self, key: str) -> Entry | None: ...

    async def record(self, entry: Entry) -> None: ...
