"""Grading many replies, in the order that keeps every sandbox busy to the end."""

import asyncio
import heapq
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from evalmill.benchmarks.problem import Problem
from evalmill.concurrency import side_by_side
from evalmill.grading.costs import Costs
from evalmill.grading.grader import Grader
from evalmill.grading.spool import NOTHING, Span, Spool
from evalmill.reply import Reasoning, Reply
from evalmill.settings import GradingSettings
from evalmill.timing import timed
from evalmill.verdict import Grade

# More replies are in flight than there are slots, since some only wait for an identical one.
LANES_PER_SLOT = 3
_WAITS = re.compile(r"\b(?:while|sleep|socket|subprocess|threading|multiprocessing)\b")


# The environment and the settings that a reply is graded under.
GraderKey = tuple[str, GradingSettings]


@dataclass(slots=True)
class BatchItem:
    """One reply to grade. A `whole` one is the code itself. Grading fills in the rest.

    Its `reasoning` has no text: that is `thought`.
    """

    problem: Problem
    reply: Span
    continues: bool
    grader: GraderKey
    finish_reason: str | None = None
    whole: bool = False
    code: Span = NOTHING
    grade: Grade | None = None
    reasoning: Reasoning | None = None
    thought: Span = NOTHING

    @classmethod
    def of(
        cls,
        problem: Problem,
        reply: Reply,
        spool: Spool,
        grader: GraderKey,
        *,
        continues: bool,
        whole: bool,
    ) -> "BatchItem":
        # A whole one is like a base model's reply, which is how a sweep file remembers it.
        answer, continues = spool.put(reply.text), continues or whole
        item = cls(problem, answer, continues, grader, reply.finish_reason, whole)
        if reply.reasoning:
            item.reasoning = replace(reply.reasoning, text="")
            item.thought = spool.put(reply.reasoning.text)
        return item

    def stored_reply(self, spool: Spool, *, texts: bool) -> Reply:
        text, reasoning = "", self.reasoning
        if texts:
            text = spool.get(self.reply)
            reasoning = reasoning and replace(reasoning, text=spool.get(self.thought))
        return Reply(text, finish_reason=self.finish_reason, reasoning=reasoning)

    @property
    def result(self) -> Grade:
        assert self.grade is not None, "asked for before it was graded"
        return self.grade


class SlowFirst:
    """The order of a batch: one reply to each problem, to time it, then the slowest first.

    Replies that `may_hang` go before all that, for the lanes that are `patient`.
    """

    def __init__(
        self,
        items: Iterable[BatchItem],
        costs: Costs,
        may_hang: Callable[[BatchItem], bool] = lambda item: False,
    ) -> None:
        self._costs = costs
        self._waiting: dict[str, deque[BatchItem]] = {}
        self._risky: deque[BatchItem] = deque()
        for item in items:
            if may_hang(item):
                self._risky.append(item)
            else:
                self._waiting.setdefault(item.problem.digest, deque()).append(item)
        firsts = (waiting.popleft() for waiting in self._waiting.values())
        self._firsts = sorted(firsts, key=lambda item: costs.of(item.problem))
        self._ranked: list[tuple[float, str]] = []

    def take(self, patient: bool = True) -> BatchItem | None:
        if self._risky and patient:
            return self._risky.popleft()
        if self._firsts:
            item = self._firsts.pop()
            self._rank(item.problem)
            return item
        while self._ranked:
            if waiting := self._waiting.get(self._ranked[0][1]):
                return waiting.popleft()
            heapq.heappop(self._ranked)
        return self._risky.popleft() if self._risky else None

    def measured(self, problem: Problem, seconds: float) -> None:
        before = self._costs.of(problem)
        self._costs.note(problem, seconds)
        if self._costs.of(problem) > before:
            self._rank(problem)

    def _rank(self, problem: Problem) -> None:
        heapq.heappush(self._ranked, (-self._costs.of(problem), problem.digest))


async def grade_batch(
    items: Iterable[BatchItem],
    spool: Spool,
    graders: Callable[[str, GradingSettings], Grader],
    *,
    slots: int,
    on_graded: Callable[[Grade], None],
) -> None:
    """Grade every item. The first fault of the sandbox stops the rest, and is raised."""
    costs = Costs()

    def may_hang(item: BatchItem) -> bool:
        """Where a limit is minutes long, one that is waited out last doubles a batch's time."""
        return item.problem.kind == "suite" and bool(_WAITS.search(spool.get(item.reply)))

    order = SlowFirst(items, costs, may_hang)

    async def lane(patient: bool) -> None:
        while item := order.take(patient):
            grader = graders(*item.grader)
            reply = Reply(spool.get(item.reply), finish_reason=item.finish_reason)
            found = reply.text if item.whole else None
            with timed() as timer:
                graded = await grader.grade_reply(item.problem, reply, item.continues, found)
            code, item.grade = graded
            item.code = spool.put(code)
            order.measured(item.problem, timer.seconds)
            on_graded(item.grade)
            await asyncio.sleep(0)  # A run of cached verdicts must not keep Ctrl-C waiting.

    try:
        # If all of them took what may only wait, the cores would stand idle.
        await side_by_side(lane(patient=n % 2 == 0) for n in range(slots * LANES_PER_SLOT))
    finally:
        costs.save()
