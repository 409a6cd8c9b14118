"""The order in which a sweep's runs go out.

Each model server has a lane of its own, so that a slow or absent one leaves no other idle. So has
each environment, whose runs only some workers may be able to take.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evalmill.hashing import content_hash
from evalmill.sweepfile.records import Cell, RunId, SweepInfo
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.progress import Progress
from evalmill_scheduler.dispatch.stopping import Stopper
from evalmill_scheduler.protocol.messages import Charge, PutOff, Released

# In place of a run: the next one must wait for as long as this is true.
Hold = Callable[[], bool]


def runs_in_order(
    writer: SweepWriter,
    progress: Progress,
    stopper: Stopper,
    cells: Sequence[Cell],
    info: SweepInfo,
) -> Iterator[RunId | Hold]:
    """The runs not yet taken, made one at a time: a million cost no more than a hundred.

    Problems are shuffled, so a partial score is a fair sample. A problem's samples go side by
    side, so the server's prefix cache and the verdict cache hit. Runs to grade again go first: they
    are paid for, and no report counts them meanwhile.
    """
    covering: dict[tuple[str, str], list[int]] = {}
    for cell in cells:
        for problem in cell.problems:
            covering.setdefault((cell.benchmark, problem), []).append(cell.id)
    order = sorted(covering, key=lambda place: content_hash(info.seed, *place))
    for place in order if info.notes else ():
        for its in covering[place]:
            samples = writer.reopened_samples(its, place[1])
            yield from (RunId(its, place[1], each) for each in samples if each < progress.samples)
    for place in order:
        problem = place[1]
        for its in covering[place] if stopper.rule else ():
            if progress.has_runs_left(its, problem):
                yield partial(stopper.holds, its, problem)
        taken = {
            cell: writer.taken_samples(cell, problem)
            for cell in covering[place]
            if progress.has_runs_left(cell, problem)
        }
        for sample in range(progress.samples if taken else 0):
            yield from (RunId(cell, problem, sample) for cell in taken if sample not in taken[cell])


class Lane:
    """A sweep's runs for one endpoint. One may come twice: only a waiting run is dispatched."""

    def __init__(self, sweep: str, endpoint: str, cells: Sequence[Cell]) -> None:
        self.sweep, self.endpoint, self.cells = sweep, endpoint, cells
        self.in_flight = 0
        # Those of them that have had a reply.
        self.answered = 0
        self.again: deque[RunId] = deque()
        # Runs with a request that timed out go after all others, since it may well do so again.
        self.put_off: dict[RunId, PutOff] = {}
        # Without these, a request that fails everywhere could go from worker to worker for ever.
        self.charges: dict[RunId, tuple[Charge, ...]] = {}
        self._last: deque[RunId] = deque()
        self._fresh: Iterator[RunId | Hold] | None = None
        self._hold: Hold | None = None

    def restart(self, runs: Iterator[RunId | Hold]) -> None:
        self.again.clear()
        self.put_off.clear()
        self.charges.clear()
        self._last.clear()
        self._fresh, self._hold = runs, None

    def give_back(self, run: RunId, released: Released) -> None:
        if released.charges:
            self.charges[run] = released.charges
        if released.put_off and released.put_off != self.put_off.get(run):
            self.put_off[run] = released.put_off
            self._last.append(run)
        else:
            self.again.append(run)

    @property
    def environment(self) -> str:
        return self.cells[0].environment

    @property
    def has_more(self) -> bool:
        return bool(self.again or self._last) or self._has_fresh

    @property
    def _has_fresh(self) -> bool:
        return self._fresh is not None and not (self._hold and self._hold())

    def take(self) -> RunId | None:
        if self.again:
            return self.again.popleft()
        while self._fresh and self._has_fresh:
            step, self._hold = next(self._fresh, None), None
            if step is None:
                self._fresh = None
            elif callable(step):
                self._hold = step
            else:
                return step
        return self._last.popleft() if self._last else None
