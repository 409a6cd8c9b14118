"""A small process that repeats a worker's heartbeat while the worker is too busy to send one.

A thread would not do: one long call into C holds every thread of a Python process. The keeper
reads lines from its worker: its settings, then each heartbeat and each dispatch claimed since.
"""

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

# A worker that is stuck for longer than this has hung, and its runs go to others.
LONGEST_STALL_SECONDS = 300.0


class _Keeper:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self._redis = settings, None
        self._heartbeat: dict[str, Any] = {}
        self._heard, self.pause = 0.0, 0.1

    def read(self, line: bytes) -> None:
        if isinstance(told := json.loads(line), str):
            self._heartbeat.setdefault("held", []).append(told)
        else:
            (self.pause, self._heartbeat), self._heard = told, time.monotonic()

    def stand_in(self) -> None:
        if not (self._heard and 2 * self.pause < time.monotonic() - self._heard):
            return
        # Most workers never stall, so they are spared the memory of these.
        import psutil
        import redis

        hung = time.monotonic() - self._heard > LONGEST_STALL_SECONDS
        with suppress(redis.RedisError, psutil.Error, OSError):
            if hung or psutil.Process(self._settings["worker"]).status() == psutil.STATUS_STOPPED:
                return
            url, options = self._settings["url"], self._settings["options"]
            client: Any = self._redis or redis.Redis.from_url(url, **options)
            self._redis = client
            client.publish(self._settings["channel"], json.dumps(self._heartbeat | {"busy": True}))


def main() -> None:
    """Ends when the worker does, since that closes the pipe."""
    if not (settings := sys.stdin.buffer.readline()):
        return
    keeper, rest = _Keeper(json.loads(settings)), b""
    os.set_blocking(sys.stdin.fileno(), False)
    while (text := sys.stdin.buffer.read()) != b"":
        *lines, rest = (rest + (text or b"")).split(b"\n")
        for line in lines:
            keeper.read(line)
        if not text:
            keeper.stand_in()
            time.sleep(keeper.pause)


if __name__ == "__main__":
    main()
