"""The checkpoint: a run records each result that cost something, and recalls it on resuming."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from evalmill.loop.keys import first_generation
from evalmill.reply import Reasoning, Reply, Usage
from evalmill.verdict import Issue, Verdict

FIRST_GENERATION = first_generation()


@dataclass(frozen=True)
class Entry:
    """One model call's reply or one verdict, under a key that is the same on every replay.

    Summing `reply.usage` over a journal counts each call once: what a team or a judge spent is in
    entries of its own, and `inner` only repeats their sum. `prompt` is kept for all but a first
    generation, and `about` is the name that an inner call was given. `halted` says why a generation
    has no reply. In a sweep, `model` names a helper that replied, and a `borrowed` reply is one
    that another run paid for. An entry with only a key marks that something happened.
    """

    key: str
    seconds: float
    reply: Reply | None = None
    verdict: Verdict | None = None
    inner: Usage = field(default_factory=Usage)
    prompt: str | None = None
    halted: str | None = None
    about: str = ""
    model: str = ""
    borrowed: bool = False

    @property
    def usage(self) -> Usage:
        """All that it took, with the calls made inside it."""
        return self.inner if self.reply is None else self.inner + self.reply.usage

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        for name in ("reasoning", "stopped_by"):
            if self.reply and not getattr(self.reply, name):
                del fields["reply"][name]
        for name in ("about", "model", "borrowed"):
            if not fields[name]:
                del fields[name]
        if self.inner == Usage():
            del fields["inner"]
        return fields

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Entry":
        reply, verdict = fields.get("reply"), fields.get("verdict")
        return cls(
            key=fields["key"],
            seconds=float(fields["seconds"]),
            reply=reply and reply_from_dict(reply),
            verdict=verdict and verdict_from_dict(verdict),
            inner=Usage(**fields.get("inner", {})),
            prompt=fields.get("prompt"),
            halted=fields.get("halted"),
            about=fields.get("about", ""),
            model=fields.get("model", ""),
            borrowed=fields.get("borrowed", False),
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Entry":
        return cls.from_dict(json.loads(text))


def reply_from_dict(fields: dict[str, Any]) -> Reply:
    thought = fields.get("reasoning")
    return Reply(**{**fields, "reasoning": thought and Reasoning(**thought)})


def verdict_from_dict(fields: dict[str, Any]) -> Verdict:
    issues = tuple(Issue(**issue) for issue in fields.get("issues", ()))
    return Verdict(**{**fields, "issues": issues})


class Journal(Protocol):
    def recall(self, key: str) -> Entry | None: ...

    async def record(self, entry: Entry) -> None: ...


class MemoryJournal:
    """The journal of a run that has no checkpoint."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    def recall(self, key: str) -> Entry | None:
        return self.entries.get(key)

    async def record(self, entry: Entry) -> None:
        self.entries[entry.key] = entry
