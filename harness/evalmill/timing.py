"""How long work took without its time in queues, so that load never ends a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Timer:
    """A clock for one stretch of work, which leaves out the waits noted inside it."""

    started: float = field(default_factory=time.perf_counter)
    waited: float = 0.0

    @property
    def seconds(self) -> float:
        return max(time.perf_counter() - self.started - self.waited, 0.0)


_TIMER: ContextVar[Timer | None] = ContextVar("evalmill_timer", default=None)


@contextmanager
def timed() -> Iterator[Timer]:
    """What is waited inside is a wait of the enclosing timer too."""
    token = _TIMER.set(timer := Timer())
    try:
        yield timer
    finally:
        _TIMER.reset(token)
        note_wait(timer.waited)


def note_wait(seconds: float) -> None:
    """A negative amount takes back time that would otherwise count as waiting."""
    if (timer := _TIMER.get()) is not None:
        timer.waited += seconds


@contextmanager
def waiting() -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        note_wait(time.perf_counter() - started)
