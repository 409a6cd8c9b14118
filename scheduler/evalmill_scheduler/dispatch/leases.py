"""The dispatches in flight, and which of them nobody is working on."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass

from evalmill.sweepfile.records import RunId
from evalmill_scheduler.dispatch.lanes import Lane


@dataclass(slots=True, eq=False)
class Dispatch:
    """A run on its way to a worker, or with one. If `redis_at_fault`, its loss does not count."""

    lane: Lane
    run: RunId
    token: int
    losses: int
    problem: str
    renewed: float = 0.0
    worker: str | None = None
    redis_at_fault: bool = False
    recalled: bool = False
    started_alone: bool = False
    answered: bool = False

    @property
    def id(self) -> str:
        return f"{self.lane.sweep}:{self.token}"


class Leases:
    """The dispatches in flight, on a clock that stands still while the scheduler cannot hear."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.now = 0.0
        self.dispatches: dict[str, Dispatch] = {}
        # Those that are over though their tickets may still be in Redis.
        self.abandoned: list[str] = []
        # By environment, since each has a queue.
        self.queued: defaultdict[str, deque[Dispatch]] = defaultdict(deque)

    def add(self, dispatch: Dispatch) -> None:
        dispatch.renewed = self.now
        self.dispatches[dispatch.id] = dispatch

    def renew(self, dispatch_id: str, worker: str) -> Dispatch | None:
        """None if the dispatch is over, or was given to someone else."""
        if dispatch := self.dispatches.get(dispatch_id):
            dispatch.renewed, dispatch.worker, dispatch.redis_at_fault = self.now, worker, False
        return dispatch

    def blame_redis(self) -> None:
        self.queued.clear()
        for dispatch in self.dispatches.values():
            dispatch.renewed, dispatch.redis_at_fault = self.now, True

    def lapsed(self, depths: Mapping[str, int]) -> list[Dispatch]:
        """A queue is first in, first out, so its depth tells which messages were taken."""
        for environment, queued in self.queued.items():
            while len(queued) > depths[environment]:
                queued.popleft()
            for dispatch in queued:
                if dispatch.worker is None:
                    dispatch.renewed = self.now
        oldest = self.now - self.seconds
        return [dispatch for dispatch in self.dispatches.values() if dispatch.renewed < oldest]
