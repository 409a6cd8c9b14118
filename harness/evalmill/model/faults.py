"""How a request to a model can go wrong, which is never a wrong answer, and when to try again."""

import random
from typing import Literal

from evalmill.errors import EvalmillError

Cause = Literal[
    "rate_limited",
    "server_error",
    "connection",
    "timeout",
    "bad_reply",
    "aborted",
    "withheld",
    "other_model",
]


class TransportFault(EvalmillError):
    """A failed request that may succeed later. `retry_after` is the server's wish, in seconds."""

    def __init__(
        self,
        message: str,
        cause: Cause,
        retry_after: float | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after
        self.status = status

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.cause, self.retry_after, self.status)


class NotSent(Exception):
    """A request that its sender no longer wanted when it was about to leave. No server's fault."""


class RequestRefused(EvalmillError):
    """A request that the server will not take, however often it is asked."""

    def __init__(self, message: str, status: int, model_missing: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.model_missing = model_missing

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.status, self.model_missing)


class QuotaSpent(RequestRefused):
    """An account with no quota or credit left. A sweep pauses, and fails no run."""


class LimitReached(RequestRefused):
    """OpenAI's error in place of a reply whose thinking used up `max_tokens`."""


class FieldsRefused(RequestRefused):
    """A request that might be taken with fewer fields. `fields` are ours that the server named."""

    def __init__(self, message: str, status: int, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message, status)
        self.fields = fields

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.status, self.fields)


# A server's Retry-After is obeyed up to here, so that one bad header cannot park a run for a day.
_LONGEST_RETRY_AFTER = 300.0

# Its own generator: workers that seed the global one alike would otherwise retry in step.
_jitter = random.SystemRandom()


def backoff_seconds(
    retry: int, retry_after: float | None = None, *, base: float = 0.5, cap: float = 30.0
) -> float:
    """The wait before retry number `retry`, from 1: doubling up to `cap`, with jitter."""
    ceiling = min(cap, base * 2.0 ** min(max(retry - 1, 0), 60))
    wait = _jitter.uniform(ceiling / 2, ceiling)
    if retry_after is None:
        return wait
    # Spread out even then: everyone who was turned away got the same Retry-After.
    return max(wait, min(retry_after, _LONGEST_RETRY_AFTER) + _jitter.uniform(0, base))
