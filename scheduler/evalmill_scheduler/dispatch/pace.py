"""How fast a count grows."""

from collections import deque

_WINDOW_SECONDS = 60.0


class Pace:
    """Over the last minute, or for longer if that is what it takes to see `enough` growth."""

    def __init__(self, enough: int) -> None:
        self._enough = enough
        self._steps: deque[tuple[float, int]] = deque()
        self._now = 0.0

    def read(self, now: float, value: int | None) -> None:
        """A value of None means that there is nothing to measure: start again."""
        steps, self._now = self._steps, now
        if value is None:
            steps.clear()
            return
        if not steps or value != steps[-1][1]:
            steps.append((now, value))
        old = now - _WINDOW_SECONDS
        while len(steps) > 1 and steps[1][0] <= old and value - steps[1][1] >= self._enough:
            steps.popleft()

    @property
    def per_second(self) -> float | None:
        if not self._steps:
            return None
        (began, first), (_, last) = self._steps[0], self._steps[-1]
        if self._now <= began or last - first < self._enough:
            return None
        return (last - first) / (self._now - began)
