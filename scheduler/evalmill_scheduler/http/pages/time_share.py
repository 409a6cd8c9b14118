"""A bound on the share of time that one kind of work takes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class TimeShare:
    """Each piece of work earns a rest. Whoever begins the next one looks at `rest` first."""

    def __init__(self, share: float, clock: Callable[[], float]) -> None:
        self._share, self._clock = share, clock
        self._rested_at = clock()

    @property
    def rest(self) -> float:
        """The seconds until the work so far is within the share."""
        return max(self._rested_at - self._clock(), 0.0)

    @contextmanager
    def working(self) -> Iterator[None]:
        began = self._clock()
        try:
            yield
        finally:
            self._rested_at = max(self._rested_at, began) + (self._clock() - began) / self._share
