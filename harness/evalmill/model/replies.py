"""A reply, gathered from one body or from a stream's events, and whether the model ended it."""

import re
from collections.abc import Callable
from typing import Any

from evalmill.model import bodies
from evalmill.model.bodies import MalformedReply, count, encodable, short_text, table
from evalmill.model.faults import Cause
from evalmill.model.prompts import stop_strings
from evalmill.reply import Reasoning, Reply, with_reasoning
from evalmill.settings import ModelSettings

_LENGTH = re.compile(r"length|max_.*tokens|context_window", re.IGNORECASE)
# The finish reasons that are the server's doing, not the model's.
_WITHHELD = re.compile(r"filter|safety|block|recit|prohibit|sensitiv|spii|refus|guard", re.I)
_ABORTED = re.compile(r"abort|error|resource|cancel|time_?out|overload|interrupt|fail|load", re.I)


def _as_text(kept: bytearray) -> str:
    """The halves of a surrogate pair can come in two events."""
    return encodable(kept.decode(errors="surrogatepass"))


class Gathered:
    """A reply so far. `model` is the name that the server gave its writer."""

    def __init__(self, api: str, on_text: Callable[[], None] | None = None) -> None:
        self.model = ""
        self.begun = self.streamed = False
        self.size = 0
        self._api, self._on_text = api, on_text
        # As bytes: a token kept as a string of its own would take fifteen times the memory.
        self._text, self._thought = bytearray(), bytearray()
        self._tells_thinking = False
        self._usage: dict[str, Any] = {}
        self._finish_reason: str | None = None
        self._tells_finish = False
        self._stopped_by = ""

    @property
    def finished(self) -> bool:
        return bool(self._finish_reason)

    @property
    def counted(self) -> bool:
        return bool(self._tokens()[1])

    def add_whole(self, body: dict[str, Any]) -> None:
        choices = body.get("choices")
        if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
            raise MalformedReply("has no choices")
        self.add(body)
        if self._servers_doing():
            return
        if self._api == "completions" and "text" not in choices[0]:
            raise MalformedReply("has no text")
        if self._api == "chat" and not isinstance(choices[0].get("message"), dict):
            raise MalformedReply("has no message")

    def add(self, event: dict[str, Any]) -> None:
        self.model = self.model or short_text(event.get("model")) or ""
        self._usage = table(event.get("usage")) or self._usage
        if not (isinstance(choices := event.get("choices"), list) and choices):
            return
        choice, self.begun = table(choices[0]), True
        self._tells_finish |= "finish_reason" in choice
        if reason := short_text(choice.get("finish_reason")):
            if not self._servers_doing():
                self._finish_reason = reason
            # vLLM's name for it, and SGLang's.
            matched = choice.get("stop_reason") or choice.get("matched_stop")
            self._stopped_by = short_text(matched) or self._stopped_by
        if self._api == "completions":
            self._add_content(choice.get("text"))
        else:
            message = table(choice.get("delta")) or table(choice.get("message"))
            self._add_content(message.get("content"))
            fields = [message.get("reasoning"), message.get("reasoning_content")]
            if thoughts := [each for each in fields if isinstance(each, str)]:
                self._keep(self._thought, max(thoughts, key=len))

    def _add_content(self, content: object) -> None:
        if isinstance(content, list) and all(isinstance(part, dict) for part in content):
            for part in content:
                if part.get("type") == "text":
                    self._keep(self._text, part.get("text"))
                elif isinstance(thought := part.get("thinking"), str | list):
                    for each in [{"text": thought}] if isinstance(thought, str) else thought:
                        self._keep(self._thought, table(each).get("text", ""))
        elif content is not None:
            self._keep(self._text, content)

    def _keep(self, kept: bytearray, text: object) -> None:
        if not isinstance(text, str):
            raise MalformedReply("has content that is not text")
        kept += text.encode(errors="surrogatepass")
        self._tells_thinking |= kept is self._thought
        if text and not self.size and self._on_text:
            self._on_text()
        self.size += len(text)
        if self.size > bodies.MAX_REPLY_BYTES:
            raise bodies.too_large()

    def _servers_doing(self) -> Cause | None:
        reason = self._finish_reason or ""
        return (
            "withheld"
            if _WITHHELD.search(reason)
            else "aborted"
            if _ABORTED.search(reason)
            else None
        )

    def fault(self) -> tuple[Cause, str] | None:
        """Why this is no reply of the model's, if it is none."""
        if cause := self._servers_doing():
            return cause, f'ended a reply with "{self._finish_reason}"'
        asked, written = self._tokens()
        if self.finished:
            unread = asked == written == 0 and not self.size
            return ("aborted", "sent an empty reply, with no tokens") if unread else None
        # A plain server may never give a reason or a count. One that does has said "none".
        would_tell = self._tells_finish or self.streamed
        if not self.size or written == 0 or (written is None and would_tell):
            return "aborted", "ended a reply with no finish reason"
        return None

    def reply(self, settings: ModelSettings, prompt: str) -> Reply:
        text, reason = _as_text(self._text), self._finish_reason
        asked, written = self._tokens()
        if _LENGTH.search(reason) if reason else (written or 0) >= settings.max_tokens:
            reason = "length"
        stops = stop_strings(settings, prompt)
        stopped_by = self._stopped_by if self._stopped_by in stops else ""
        if ends := [(end, stop) for stop in stops if (end := text.find(stop)) >= 0]:
            # The server would have stopped here, so a token limit further on cut nothing.
            end, stopped_by = min(ends)
            text, reason = text[:end], "stop"
        cost = None
        if settings.prices and asked is not None and written is not None:
            cost = (asked * settings.prices.prompt + written * settings.prices.completion) / 1e6
        reply = Reply(text, asked, written, reason, cost, stopped_by=stopped_by)
        thought, tokens = _as_text(self._thought), self._reasoning_tokens()
        # An empty field shows that the server parses thinking, which matters only with `thinking`.
        if thought or tokens or (self._tells_thinking and settings.thinking and reason != "length"):
            return with_reasoning(reply, Reasoning(thought, tokens))
        return reply

    def _tokens(self) -> tuple[int | None, int | None]:
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        asked, written, total = (count(self._usage.get(name)) for name in names)
        if asked is not None and written is not None and total:
            # Gemini counts its thinking only in the total.
            written = max(written, total - asked)
        return asked, written

    def _reasoning_tokens(self) -> int | None:
        details = table(self._usage.get("completion_tokens_details"))
        uncounted = (self._tokens()[1] or 0) - (count(self._usage.get("completion_tokens")) or 0)
        told = (details.get("reasoning_tokens"), self._usage.get("reasoning_tokens"), uncounted)
        return next(filter(None, map(count, told)), None)
