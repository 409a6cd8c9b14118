"""What an agent returns, and what it spent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

N = TypeVar("N", int, float)

# Far past any real count, and small enough that sums fit a sweep file's integers.
_MOST = 2**40


@dataclass(frozen=True)
class Usage:
    """Tokens and dollars. `None` means unknown, and a sum with an unknown part is unknown."""

    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    cost: float | None = 0.0

    @property
    def tokens(self) -> int | None:
        return _add(self.prompt_tokens, self.completion_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            _add(self.prompt_tokens, other.prompt_tokens),
            _add(self.completion_tokens, other.completion_tokens),
            _add(self.cost, other.cost),
        )


UNKNOWN_USAGE = Usage(None, None, None)


def _add(left: N | None, right: N | None) -> N | None:
    return None if left is None or right is None else left + right


@dataclass(frozen=True)
class Reasoning:
    """What a model thought before it answered. A provider may count it and keep the text.

    `tokens` are among the reply's completion tokens, and `estimated` if the server gave no count.
    An `inline` one opened the reply's own text, and is kept as written, markers and all. It is not
    `closed` if the reply ended inside it.
    """

    text: str
    tokens: int | None = None
    estimated: bool = False
    inline: bool = False
    closed: bool = True


@dataclass(frozen=True)
class Reply:
    """An agent's text, with whatever it knows of the call that made it.

    `waited` is the time it spent queued or backing off, which a run does not count as its own.
    `stopped_by` is the stop string that ended it, where that is known.
    """

    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str | None = None
    cost: float | None = None
    transport_retries: int = 0
    waited: float = 0.0
    reasoning: Reasoning | None = None
    stopped_by: str = ""

    @property
    def usage(self) -> Usage:
        return Usage(self.prompt_tokens, self.completion_tokens, self.cost)

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"


def as_written(reply: Reply) -> str:
    """The reply's text as the server sent it, with any reasoning that was inline."""
    thought = reply.reasoning
    return thought.text + reply.text if thought and thought.inline else reply.text


def with_reasoning(reply: Reply, reasoning: Reasoning) -> Reply:
    """Without a count of its own, the reasoning has its share of the reply's characters."""
    if reasoning.tokens is None and reply.completion_tokens is not None and reasoning.text:
        share = len(reasoning.text) / (len(reasoning.text) + len(reply.text))
        tokens = round(reply.completion_tokens * share)
        reasoning = replace(reasoning, tokens=tokens, estimated=bool(reply.text))
    return replace(reply, reasoning=reasoning)


def blamed_kind(reply: Reply, passed: bool, kind: str) -> str:
    """A reply that hit the token limit and did not pass is `truncated`, whatever else it did."""
    return "truncated" if reply.truncated and not passed else kind


def with_plain_usage(reply: Reply) -> Reply:
    """A checkpoint cannot hold numpy's numbers or a Decimal, and a NaN never reaches a limit."""
    return replace(
        reply,
        prompt_tokens=_amount("prompt_tokens", reply.prompt_tokens, int),
        completion_tokens=_amount("completion_tokens", reply.completion_tokens, int),
        cost=_amount("cost", reply.cost, float),
    )


def _amount(name: str, value: Any, plain: Callable[[Any], N]) -> N | None:
    if value is None:
        return None
    if not hasattr(value, "__float__") or not 0 <= float(value) < _MOST:
        raise ValueError(f"A reply's {name} is a number, 0 or more, or None, not {value!r:.80}.")
    return plain(value)
