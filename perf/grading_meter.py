"""Timing a command, and the memory that the whole machine gives it, containers included."""

import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_SAMPLE_SECONDS = 0.05
# It ends with its parent, or after an hour.
_SPIN = """
import os, time
parent, end = os.getppid(), time.monotonic() + 3600
while os.getppid() == parent and time.monotonic() < end:
    sum(range(100_000))
"""


@dataclass(frozen=True)
class Measure:
    """`result_seconds` is until the score was printed, and `seconds` until the command ended."""

    seconds: float
    result_seconds: float
    peak_mb: float


def measure(
    command: list[str],
    environment: dict[str, str],
    *,
    result_mark: str | None = None,
    refusal: str | None = None,
) -> Measure:
    """The command must succeed, or fail with the words of `refusal`."""
    samples, done = [_used_mb()], threading.Event()

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            samples.append(_used_mb())

    threading.Thread(target=sample, daemon=True).start()
    began, printed, output = time.monotonic(), None, ""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout is not None
        for line in process.stdout:
            output = (output + line)[-4000:]
            if result_mark and result_mark in line:
                printed = time.monotonic() - began
    seconds = time.monotonic() - began
    done.set()
    if process.returncode and not (refusal and refusal in output):
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Measure(seconds, printed or seconds, max(samples) - samples[0])


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    spinning = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(count)]
    try:
        yield
    finally:
        for process in spinning:
            process.kill()
            process.wait()


def _used_mb() -> float:
    """Pages that no file backs, so a page that forks share counts once."""
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ("AnonPages", "Shmem", "PageTables")) / 1024
