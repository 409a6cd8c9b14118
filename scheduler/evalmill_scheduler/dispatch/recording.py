"""What a worker's event, or its silence, changes in the sweep file: its runs and its counters."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from evalmill.loop.budget import Budget, Spent, used_up
from evalmill.loop.journal import Entry
from evalmill.loop.keys import place_of
from evalmill.reply import Usage
from evalmill.settings import SweepBudget
from evalmill.sweepfile.records import RunRecord
from evalmill.sweepfile.run_journal import by_candidate
from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.leases import Dispatch
from evalmill_scheduler.protocol import messages
from evalmill_scheduler.status import Spend

WHOLE_SWEEP = 0


@dataclass(frozen=True)
class Lapsed:
    """A lease that nobody renewed. `lost` means that a worker may have died holding it."""

    lost: bool


RunEvent = messages.Event | Lapsed
DispatchEvent = tuple[Dispatch, RunEvent]


class Totals:
    """A sweep's counters by cell id and name, written with their results so each counts once."""

    def __init__(self, amounts: Mapping[tuple[int, str], float] | None = None) -> None:
        self.amounts: defaultdict[tuple[int, str], float] = defaultdict(float)
        self._sums: defaultdict[str, float] = defaultdict(float)
        self.merge(amounts or {})

    def add(self, cell: int, name: str, amount: float = 1) -> None:
        self.amounts[cell, name] += amount
        self._sums[name] += amount

    def merge(self, amounts: Mapping[tuple[int, str], float]) -> None:
        for (cell, name), amount in amounts.items():
            self.add(cell, name, amount)

    def count_entry(self, cell: int, entry: Entry, model: str) -> None:
        if (reply := entry.reply) is None:
            return
        place = place_of(entry.key)
        if place and not place.inner and entry.key.endswith("/generate"):
            self.add(cell, "attempts")
        for name in ("prompt_tokens", "completion_tokens", "cost"):
            if (amount := getattr(reply, name)) is None:
                self.add(cell, f"unknown_{name}")
            else:
                self.add(cell, name, amount)
                if model:
                    self.add(cell, f"{name}:{model}", amount)

    def count_run(self, cell: int, run: RunRecord) -> None:
        firsts = {chain[0].number for chain in by_candidate(run)}
        outcome = "first_try" if run.chosen in firsts else "repaired"
        self.add(cell, f"outcome:{'degraded' if run.degraded else outcome}")
        self.add(cell, f"attempts_in_run:{len(run.attempts)}")
        self.add(cell, "repair_attempts", len(run.attempts) - len(firsts))
        for attempt in run.attempts:
            self.add(cell, f"kind:{attempt.grade.kind}")

    def spend(self) -> Spend:
        def known(name: str) -> float | None:
            return None if self._sums[f"unknown_{name}"] else self._sums[name]

        prompt, completion = known("prompt_tokens"), known("completion_tokens")
        return Spend(
            attempts=int(self._sums["attempts"]),
            prompt_tokens=None if prompt is None else int(prompt),
            completion_tokens=None if completion is None else int(completion),
            dollars=known("cost"),
            seconds=self._sums["seconds"],
        )

    def over(self, budget: SweepBudget) -> str:
        """Which limit is reached, and what to do. Empty if none is."""
        spend = self.spend()
        usage = Usage(spend.prompt_tokens, spend.completion_tokens, spend.dollars)
        so_far = Spent(spend.attempts, spend.seconds, usage)
        for name, spent in used_up(Budget(**dict(budget)), so_far):
            if spent is None:
                return (
                    f"The server does not report its usage, so the limit on {name} cannot be "
                    "kept. Remove that limit, or limit attempts or seconds."
                )
            used, allowed = (f"{round(each, 4):,.12g}" for each in (spent, getattr(budget, name)))
            return f"It has used {used} of its {allowed} {name}. Raise the limit to go on."
        return ""


def write(writer: SweepWriter, totals: Totals, dispatch: Dispatch, event: RunEvent) -> bool:
    """False if the file has it already, or the run is no longer this dispatch's."""
    run, token, cell = dispatch.run, dispatch.token, dispatch.run.cell
    match event:
        case messages.StartedAlone():
            return True
        case messages.Checkpointed():
            if written := writer.checkpoint(run, token, event.entry):
                totals.count_entry(cell, event.entry, event.model)
        case messages.Finished():
            before = writer.result(run)
            if (written := writer.finish(run, token, event.run, before)) and before is None:
                totals.count_run(cell, event.run)
        case messages.Failed():
            if written := writer.fail(run, token, event.cause, event.detail):
                totals.add(cell, "outcome:failed")
        case messages.Released():
            written = writer.release(run, token)
        case Lapsed():
            if written := writer.release(run, token, lost=event.lost):
                totals.add(cell, "redeliveries")
    if written and isinstance(event, messages.Checkpointed | messages.Failed | messages.Released):
        for cause in event.retries:
            totals.add(cell, f"transport_retries:{cause}")
    return written
