"""Timing a candidate from outside, where it cannot swallow the alarm.

Its time is CPU time plus time asleep. Waiting for a core is free, so load changes no verdict.
"""

import time
from typing import Any

from evalmill_sandbox.runner.processes import Process
from evalmill_sandbox.runner.wire import FIRST_CALL, LOADING, SETTING_UP

_SETUP_SECONDS = 60.0
# A longer gap between two looks means that the supervisor was stopped too.
_LONGEST_GAP = 0.5


class Stopwatch:
    def __init__(self, process: Process, job: dict[str, Any]) -> None:
        self.step = SETTING_UP
        self.total = self.asleep = 0.0
        self._process = process
        self._job = job
        self._in_step = self._packing = self._cpu = 0.0
        self._wall = time.monotonic()

    @property
    def overdue(self) -> bool:
        return self._in_step > self._limit()

    def look(self, step: int) -> str | None:
        """Note the step that the candidate is on. Returns why it must end, if it must."""
        seconds = self._lap()
        if step > self.step:
            if self.overdue:
                return "close"
            self.step, self._in_step = step, 0.0
        else:
            self._in_step += seconds
        if self._is_packing():
            self._packing += seconds
        elif self.step != SETTING_UP:
            self.total += seconds
        if self._in_step > self._limit() * self._job["grace"]:
            return "timeout"
        if max(self.total, self._packing) > self._job["total_seconds"]:
            return "out_of_time"
        return None

    def _is_packing(self) -> bool:
        return self.step > FIRST_CALL and (self.step - FIRST_CALL) % 2 == 1

    def _limit(self) -> float:
        if self.step == SETTING_UP:
            return _SETUP_SECONDS
        if self.step == LOADING:
            return float(self._job["load_seconds"])
        call = (self.step - FIRST_CALL) // 2
        limit = float(self._job["slow_calls"].get(call, self._job["call_seconds"]))
        return limit * 2 + self._job["pack_seconds"] if self._is_packing() else limit

    def _lap(self) -> float:
        now = time.monotonic()
        wall, self._wall = min(now - self._wall, _LONGEST_GAP), now
        try:
            reading = self._process.cpu_seconds()
        except OSError:
            return wall
        # A tree's reading can fall, when a process ends and nobody waits for it.
        cpu, self._cpu = max(reading - self._cpu, 0.0), reading
        if cpu >= wall / 2:
            return cpu
        seconds = max(cpu, wall * self._process.wall_weight())
        self.asleep += seconds - cpu
        return seconds
