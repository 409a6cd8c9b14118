"""A request and its reply, before any server has given them its shape."""

from dataclasses import dataclass
from types import MappingProxyType

TOKEN = 4

NEUTRAL = MappingProxyType(
    {
        "temperature": 1.0,
        "top_p": 1.0,
        "top_k": None,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "seed": None,
        "stop": (),
        "max_tokens": None,
    }
)


class Refusal(Exception):
    """`fields` go into the error's body. With `waits`, the reply has a Retry-After."""

    def __init__(self, status, message, /, *, waits=False, **fields):
        super().__init__(message)
        self.status = status
        self.message = message
        self.waits = waits
        self.fields = fields


@dataclass(frozen=True)
class Ask:
    body: dict
    chat: bool

    def get(self, name, default=None):
        """A null is as good as unset."""
        value = self.body.get(name)
        return default if value is None else value

    @property
    def message_tokens(self):
        if not self.chat:
            return [count_tokens(self.body["prompt"])]
        return [count_tokens(_text(message["content"])) for message in self.body["messages"]]

    @property
    def prompt_tokens(self):
        return sum(self.message_tokens)

    @property
    def limit(self):
        return self.get("max_completion_tokens", self.get("max_tokens"))

    @property
    def total(self):
        return self.prompt_tokens + (self.limit or 0)

    @property
    def stop(self):
        stop = self.get("stop", ())
        return (stop,) if isinstance(stop, str) else tuple(stop)

    @property
    def stream(self):
        return bool(self.get("stream"))

    @property
    def wants_usage(self):
        return bool(self.get("stream_options", {}).get("include_usage"))


@dataclass(frozen=True)
class Reply:
    """`end` is "stop", "length", "withheld" or "mid_stream". `matched` is the stop string."""

    thinking: str
    text: str
    end: str
    matched: str | None = None

    @property
    def thinking_tokens(self):
        return count_tokens(self.thinking)

    @property
    def tokens(self):
        return self.thinking_tokens + count_tokens(self.text)


def generate(thinking, text, stop, limit):
    matched = min((each for each in stop if each and each in text), key=text.index, default=None)
    if matched:
        text = text[: text.index(matched)]
    reply = Reply(thinking, text, "stop", matched)
    if limit is None or reply.tokens <= limit:
        return reply
    left = max(limit - reply.thinking_tokens, 0)
    return Reply(thinking[: limit * TOKEN], text[: left * TOKEN], "length")


def count_tokens(text):
    return -(-len(text) // TOKEN)


def tokens_of(text):
    return [text[start : start + TOKEN] for start in range(0, len(text), TOKEN)]


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
