"""When to give up on a request. A long reply is fine, and a silent server is not."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SILENCE_SECONDS = 600.0
# A server that does not stream, or a model that thinks unseen, is silent until it has written all.
_LEAST_FOR_A_WHOLE_REPLY = 1800.0
_SLOWEST_TOKENS_A_SECOND = 5
# Text that comes over this long was not held back by a proxy.
_STREAMING_SECONDS = 1.0


class Patience:
    """The limits for one server. `total` is for a whole request, and replaces the default."""

    def __init__(self, total: float | None = None, silence: float | None = None) -> None:
        self.total, self.silence = total, silence
        # When it last showed that it sends text as it is written, to any request.
        self.streamed = -math.inf

    @asynccontextmanager
    async def waiting(self, max_tokens: int, *, unseen: bool = False) -> AsyncIterator["Wait"]:
        """Raises `TimeoutError`, with the words for what happened. `unseen`: it thinks unseen."""
        whole = max(_LEAST_FOR_A_WHOLE_REPLY, max_tokens / _SLOWEST_TOKENS_A_SECOND)
        try:
            async with asyncio.timeout(None) as limit:
                wait = Wait(self, limit, whole, unseen)
                try:
                    yield wait
                finally:
                    wait.end()
        except TimeoutError:
            if not limit.expired():
                raise
            raise TimeoutError(wait.deadline()[1]) from None


class Wait:
    """One request's clock. Signs of life only note the time, since thousands come each second."""

    def __init__(self, patience: Patience, limit: asyncio.Timeout, whole: float, unseen: bool):
        self._patience, self._limit, self._whole, self._unseen = patience, limit, whole, unseen
        self._loop = asyncio.get_running_loop()
        self._began = self._heard = self._wrote = self._loop.time()
        self._first: float | None = None
        self._alarm: asyncio.Handle = self._loop.call_soon(self._check)

    @property
    def seconds(self) -> float:
        """From the request to its latest sign of life."""
        return self._heard - self._began

    def end(self) -> None:
        self._alarm.cancel()

    def heard(self, *, text: bool) -> None:
        self._heard = now = self._loop.time()
        if text:
            self._wrote, self._first = now, now if self._first is None else self._first
            if now - self._first >= _STREAMING_SECONDS:
                self._patience.streamed = now

    def deadline(self) -> tuple[float, str]:
        patience, limits = self._patience, []
        if patience.total is not None:
            limits.append((self._began, patience.total, "No reply came from {} in {:g} s."))
        if patience.silence is not None:
            limits.append((self._heard, patience.silence, "Nothing came from {} for {:g} s."))
        if patience.total is None:
            # Keep-alives alone must not hold a request for ever.
            longest = max(self._whole, patience.silence or 0)
            limits.append((self._wrote, longest, "No text came from {} for {:g} s."))
        if patience.total is None and patience.silence is None:
            limits.append(
                (self._silent_since(), SILENCE_SECONDS, "Nothing came from {} for {:g} s.")
            )
        return min(
            (since + span, words.replace("{:g}", f"{span:g}")) for since, span, words in limits
        )

    def _silent_since(self) -> float:
        if self._first is not None:
            return self._heard
        if self._unseen or self._patience.streamed == -math.inf:
            return math.inf
        # While the server writes for others, this one may be in its queue.
        return max(self._heard, self._patience.streamed)

    def _check(self) -> None:
        now, (deadline, _) = self._loop.time(), self.deadline()
        if deadline <= now:
            self._limit.reschedule(now)
        else:
            # A first sign of life can bring the deadline nearer.
            self._alarm = self._loop.call_at(min(deadline, now + SILENCE_SECONDS), self._check)
