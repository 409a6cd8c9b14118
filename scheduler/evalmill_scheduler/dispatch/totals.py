"""A sweep's counters. They are written with the results that they count, so each counts once."""

from collections import defaultdict
from collections.abc import Mapping

from evalmill.loop.journal import Entry
from evalmill.settings import SweepBudget
from evalmill.sweepfile.records import RunRecord
from evalmill_scheduler.status import Obstacle, Spend

WHOLE_SWEEP = 0


class Totals:
    """Amounts by cell id and name."""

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
        if entry.key.partition("/")[2] == "generate":
            self.add(cell, "attempts")
        for name in ("prompt_tokens", "completion_tokens", "cost"):
            if (amount := getattr(reply, name)) is None:
                self.add(cell, f"unknown_{name}")
            else:
                self.add(cell, name, amount)
                if model:
                    self.add(cell, f"{name}:{model}", amount)

    def count_run(self, cell: int, run: RunRecord) -> None:
        outcome = "degraded" if run.degraded else "repaired" if run.chosen > 1 else "first_try"
        self.add(cell, f"outcome:{outcome}")
        self.add(cell, f"attempts_in_run:{len(run.attempts)}")
        self.add(cell, "repair_attempts", len(run.attempts) - 1)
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

    def over(self, budget: SweepBudget) -> Obstacle | None:
        """The limit that is reached, if any. One that cannot be measured counts as reached."""
        spend = self.spend()
        prompt, completion = spend.prompt_tokens, spend.completion_tokens
        tokens = None if prompt is None or completion is None else prompt + completion
        for name, limit, spent in (
            ("attempts", budget.attempts, spend.attempts),
            ("tokens", budget.tokens, tokens),
            ("dollars", budget.dollars, spend.dollars),
            ("seconds", budget.seconds, spend.seconds),
        ):
            if limit is None:
                continue
            if spent is None:
                detail = (
                    f"The server does not report its usage, so the limit on {name} cannot be "
                    "kept. Remove that limit, or limit attempts or seconds."
                )
                return Obstacle(cause="budget", detail=detail)
            if spent >= limit:
                used, allowed = (f"{round(each, 4):,.12g}" for each in (spent, limit))
                detail = f"It has used {used} of its {allowed} {name}. Raise the limit to go on."
                return Obstacle(cause="budget", detail=detail)
        return None
