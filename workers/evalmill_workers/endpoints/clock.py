"""The clock of the request path."""

import asyncio


def clock() -> float:
    """The event loop's, so that a loop with a clock of its own drives the whole request path."""
    return asyncio.get_running_loop().time()
