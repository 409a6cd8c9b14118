"""The little that the scheduler remembers of a sweep that is not loaded."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from evalmill.errors import InputError
from evalmill.settings import ServerRef, SweepBudget
from evalmill.sweepfile import rows
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.recording import Totals
from evalmill_scheduler.dispatch.watched_writer import identity_of
from evalmill_scheduler.spec.relabelling import unlabelled
from evalmill_scheduler.status import Obstacle, RunCounts, Spend, SweepSummary


@dataclass(slots=True)
class Card:
    """A sweep as its file last showed it.

    `request` is the id that its request alone would give, and `repeat` how many sweeps that had
    made before. Sweeps that differ only in their labels have the same `unlabelled`.
    `helpers` are the servers that its harnesses ask. `left` counts the runs that have not ended.
    `obstacle` is why it could not be loaded, when that was last tried.
    """

    path: Path
    identity: tuple[str, ...]
    summary: SweepSummary
    spend: Spend
    budget: SweepBudget
    request: str
    repeat: int
    unlabelled: str
    servers: frozenset[ServerRef]
    helpers: tuple[ServerRef, ...]
    environments: frozenset[str]
    left: dict[ServerRef, int]
    has_dispatches: bool
    obstacle: Obstacle | None = None
    takes_any_sandbox: bool = False

    @property
    def damaged(self) -> bool:
        return self.obstacle is not None and self.obstacle.cause == "damaged"

    @property
    def running(self) -> bool:
        return self.summary.state == "running" and not self.damaged

    @property
    def priority(self) -> int:
        return self.summary.priority


def read_card(sweep_id: str, path: Path, patience: float = 5.0) -> Card:
    writer = SweepWriter(path)
    writer.patience = patience
    try:
        return _card(sweep_id, writer)
    finally:
        writer.rest()


def _card(sweep_id: str, writer: SweepWriter) -> Card:
    if (setup := writer.setup()) is None:
        raise InputError(f"{writer.path} holds graded samples, and has no runs to make.")
    info, cells = rows.get_info(writer.db), rows.get_cells(writer.db)
    samples = max((cell.samples or 0 for cell in cells), default=0)
    failures = Counter[tuple[int, str]]()
    for its, problem, _, runs, _ in writer.failed_by_problem(samples):
        failures[its, problem] += runs
    left, done, failed, skipped = Counter[ServerRef](), 0, 0, 0
    for cell in cells:
        finished = {problem: runs for problem, runs, *_ in writer.done_by_problem(cell.id, samples)}
        its_done = sum(finished.get(problem, 0) for problem in cell.problems)
        its_failed = sum(failures[cell.id, problem] for problem in cell.problems)
        rest = samples * len(cell.problems) - its_done - its_failed
        if cell.stops:
            skipped += rest
        else:
            left[setup.servers[cell.id][""].ref] += rest
        done, failed = done + its_done, failed + its_failed
    waiting = left.total()
    summary = SweepSummary(
        id=sweep_id,
        name=info.name,
        created=info.created,
        state=info.state,
        runs=RunCounts(
            total=done + failed + waiting + skipped,
            done=done,
            failed=failed,
            running=0,
            waiting=waiting,
            skipped=skipped,
        ),
        seconds_left=None,
        priority=int(rows.get_meta(writer.db, "priority", "0")),
    )
    servers = (server for cell in cells for server in setup.servers[cell.id].values())
    return Card(
        path=writer.path,
        identity=identity_of(writer.db),
        summary=summary,
        spend=Totals(writer.totals()).spend(),
        budget=setup.budget,
        request=rows.get_meta(writer.db, "request", sweep_id),
        repeat=int(rows.get_meta(writer.db, "repeat", "0")),
        unlabelled=unlabelled(json.loads(rows.get_meta(writer.db, "spec", "{}"))),
        servers=frozenset(replace(server.ref, aliases=()) for server in servers),
        helpers=tuple({its.ref for c in cells for k, its in setup.servers[c.id].items() if k}),
        environments=frozenset(cell.environment for cell in cells),
        left=dict(+left),
        has_dispatches=bool(writer.dispatched()),
    )
