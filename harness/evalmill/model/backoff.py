"""How long to wait before a transport retry."""

import random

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
