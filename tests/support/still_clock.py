"""A clock for the library loop that moves only when a test moves it."""

import asyncio
from types import SimpleNamespace

from evalmill import timing
from evalmill.loop import budget


class StillClock:
    """Drives the running event loop's timers, the seconds of a run and those of a pipeline."""

    def __init__(self, monkeypatch):
        self._loop = asyncio.get_running_loop()
        self._now = float(int(self._loop.time()) + 1)
        time, timer = SimpleNamespace(monotonic=self.now, perf_counter=self.now), timing.Timer
        monkeypatch.setattr(self._loop, "time", self.now)
        monkeypatch.setattr(budget, "time", time)
        monkeypatch.setattr(timing, "time", time)
        monkeypatch.setattr(timing, "Timer", lambda: timer(started=self._now))

    def now(self):
        return self._now

    async def spend(self, seconds):
        """Returns at once, unless a deadline falls within the seconds and cancels the caller."""
        over = asyncio.Event()
        self._loop.call_later(seconds, over.set)
        self._now += seconds
        await over.wait()
