"""Grading many replies, in the order that keeps every sandbox busy to the end."""

import asyncio
import heapq
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass

from evalmill.benchmarks.problem import Problem
from evalmill.grading.costs import Costs
from evalmill.grading.grade import Grade
from evalmill.grading.spool import NOTHING, Span, Spool
from evalmill.languages.python import find_code
from evalmill.settings import GradingSettings

# More replies are in flight than there are slots, since some only wait for an identical one.
_LANES_PER_SLOT = 3
_LONG_REPLY = 100_000

_waits: ContextVar[list[float]] = ContextVar("waits")


@dataclass(slots=True)
class BatchItem:
    """One reply to grade. Grading fills in the rest."""

    problem: Problem
    reply: Span
    continues: bool
    code: Span = NOTHING
    grade: Grade | None = None

    @property
    def result(self) -> Grade:
        assert self.grade is not None, "asked for before it was graded"
        return self.grade


def note_wait(seconds: float) -> None:
    """For `Sandbox.on_wait`: time spent queuing is no part of a problem's cost."""
    _waits.get([]).append(seconds)


class SlowFirst:
    """One reply to each problem, to measure it; then the rest, the slowest problem's first."""

    def __init__(self, jobs: Iterable[BatchItem], costs: Costs) -> None:
        self._costs = costs
        self._waiting: dict[str, deque[BatchItem]] = {}
        for job in jobs:
            self._waiting.setdefault(job.problem.digest, deque()).append(job)
        firsts = (waiting.popleft() for waiting in self._waiting.values())
        self._firsts = sorted(firsts, key=lambda job: costs.of(job.problem))
        self._ranked: list[tuple[float, str]] = []

    def take(self) -> BatchItem | None:
        if self._firsts:
            job = self._firsts.pop()
            self._rank(job.problem)
            return job
        while self._ranked:
            if waiting := self._waiting[self._ranked[0][1]]:
                return waiting.popleft()
            heapq.heappop(self._ranked)
        return None

    def measured(self, problem: Problem, seconds: float) -> None:
        before = self._costs.of(problem)
        self._costs.note(problem, seconds)
        if self._costs.of(problem) > before:
            self._rank(problem)

    def _rank(self, problem: Problem) -> None:
        heapq.heappush(self._ranked, (-self._costs.of(problem), problem.digest))


async def grade_batch(
    jobs: Iterable[BatchItem],
    spool: Spool,
    grade: Callable[[Problem, str], Awaitable[Grade]],
    settings: GradingSettings,
    *,
    slots: int,
    on_graded: Callable[[Grade], None],
) -> None:
    """Grade every job. The first fault of the sandbox stops the rest, and is raised."""
    costs = Costs()
    order = SlowFirst(jobs, costs)

    async def lane() -> None:
        while job := order.take():
            code = await _code_of(job, spool.get(job.reply), settings)
            job.code = spool.put(code)
            waits: list[float] = []
            _waits.set(waits)
            started = time.monotonic()
            job.grade = await grade(job.problem, code)
            order.measured(job.problem, time.monotonic() - started - sum(waits))
            on_graded(job.grade)
            await asyncio.sleep(0)  # A run of cached verdicts must not keep Ctrl-C waiting.

    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(slots * _LANES_PER_SLOT):
                lanes.create_task(lane())
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None
    finally:
        costs.save()


async def _code_of(job: BatchItem, reply: str, settings: GradingSettings) -> str:
    def find() -> str:
        return find_code(
            reply,
            prompt=job.problem.prompt,
            entry_point=job.problem.entry_point,
            continues=job.continues,
            settings=settings,
        )

    return await asyncio.to_thread(find) if len(reply) > _LONG_REPLY else find()
