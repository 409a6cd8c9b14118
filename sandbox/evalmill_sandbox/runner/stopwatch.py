"""Timing a candidate from outside, where it cannot swallow the alarm.

Its time is CPU time plus time asleep. Waiting for a core is free, so load changes no verdict.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH208

import os
import time
from typing import Any

from evalmill_sandbox.runner.wire import FIRST_CALL, LOADING, SETTING_UP

# A step that ends before this multiple of its limit was close, and is worth measuring again.
GRACE = 1.5
# The backstop: what a wall-clock second counts for in the queue for a core, and in the kernel.
_WAITING_WEIGHT = 1 / 1000
_STUCK_WEIGHT = 1 / 40
_SETUP_SECONDS = 60.0
# A longer gap between two looks means that the supervisor was stopped too.
_LONGEST_GAP = 0.5


class Stopwatch:
    def __init__(self, pid: int, job: dict[str, Any]) -> None:
        self.step = SETTING_UP
        self.total = 0.0
        self._pid = pid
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
        if self._in_step > self._limit() * GRACE:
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
            # Linux's id for another process's CPU clock.
            reading = time.clock_gettime(~self._pid << 3 | 2)
        except OSError:
            return wall
        cpu, self._cpu = reading - self._cpu, reading
        if cpu >= wall / 2:
            return cpu
        return max(cpu, wall * _wall_weight(self._pid))


def _wall_weight(pid: int) -> float:
    try:
        if _state(pid, str(pid)) == b"R":
            return _WAITING_WEIGHT
        states = {_state(pid, thread) for thread in os.listdir(f"/proc/{pid}/task")}
    except OSError:
        return _STUCK_WEIGHT
    if b"R" in states:
        return _WAITING_WEIGHT
    return _STUCK_WEIGHT if b"D" in states or states == {b"Z"} else 1.0


def _state(pid: int, thread: str) -> bytes:
    status = os.open(f"/proc/{pid}/task/{thread}/stat", os.O_RDONLY)
    try:
        return os.read(status, 100).rpartition(b") ")[2][:1]
    finally:
        os.close(status)
