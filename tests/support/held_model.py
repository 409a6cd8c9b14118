"""A script whose replies can be held back, so that a fault is sure to land in mid-sweep."""

import asyncio
import math


class Held:
    """Wraps a script. After `hold(n)`, n more requests are answered and the rest wait."""

    def __init__(self, script):
        self.script, self.waiting, self._allowed = script, 0, math.inf

    def hold(self, after=0):
        self._allowed = after

    def release(self):
        self._allowed = math.inf

    async def __call__(self, request):
        self.waiting += 1
        try:
            while self._allowed <= 0:
                await asyncio.sleep(0.05)
        finally:
            self.waiting -= 1
        self._allowed -= 1
        return self.script(request)
