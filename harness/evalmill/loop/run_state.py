"""What the graph's nodes are given, and what they build up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evalmill.hashing import derive_seed
from evalmill.loop.budget import Spent
from evalmill.loop.context import Agent, Context, Validator
from evalmill.loop.decide import StopRules
from evalmill.loop.journal import Entry
from evalmill.loop.result import Attempt, Decision, Result, Step, with_all_usage
from evalmill.loop.scope import InnerCalls, Scope
from evalmill.loop.strategy import RepairStrategy
from evalmill.reply import Usage


@dataclass(frozen=True)
class HarnessParts:
    """The parts that vary between harnesses. `cuts_off` lets the seconds limit end a repair."""

    agent: Agent
    validator: Validator
    repair: RepairStrategy
    rules: StopRules
    cuts_off: bool


@dataclass
class RunState:
    task: str
    seed: int
    scope: Scope
    stage: str = ""
    on_step: Callable[[Step], None] | None = None
    attempts: list[Attempt] = field(default_factory=list)
    path: list[Step] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    halts: int = 0
    # False while the journal answers: those nodes were reported by the process that ran them.
    live: bool = False

    @property
    def spent(self) -> Spent:
        usage = sum((step.usage for step in self.path), Usage())
        return Spent(len(self.attempts), sum(step.seconds for step in self.path), usage)

    def context(self, candidate: int = 1, temperature: float | None = None) -> Context:
        """The context of the attempt being made."""
        number = len(self.attempts) + 1
        parts = (number,) if candidate == 1 else (number, candidate)
        if temperature is None:
            temperature = self.scope.context.temperature
        return Context(self.task, number, derive_seed(self.seed, *parts), temperature)

    def name(self, node: str, candidate: int = 1) -> str:
        """A node's key. A generation that halted keeps its key, so a retry needs another."""
        again = f"~{self.halts}" if self.halts else ""
        return f"{len(self.attempts) + 1}/{node}{again}{f'.{candidate}' if candidate > 1 else ''}"

    def visit(
        self,
        node: str,
        attempt: int,
        seconds: float = 0.0,
        usage: Usage | None = None,
        *,
        measured: float | None = None,
    ) -> Step:
        """The path holds only recorded seconds, to replay exactly. Metrics get `measured`."""
        step = Step(node, attempt, seconds, usage or Usage(), self.stage)
        self.path.append(step)
        if self.live and self.on_step is not None:
            self.on_step(Step(node, attempt, measured or seconds, step.usage, self.stage))
        return step

    def visit_entries(self, node: str, entries: Sequence[Entry]) -> Step:
        """A step towards the next attempt, whose `entries` were made side by side."""
        self.live = any(self.scope.is_fresh(entry) for entry in entries)
        usage = sum((entry.usage for entry in entries), Usage())
        return self.visit(node, len(self.attempts) + 1, max(e.seconds for e in entries), usage)

    def visit_calls(self, node: str, calls: InnerCalls, measured: float) -> None:
        """A step that has no entry of its own, and so runs again when the run resumes."""
        seconds = sum((calls.entries[key].seconds for key in sorted(calls.entries)), 0.0)
        self.live = self.live or bool(calls.fresh)
        self.visit(node, len(self.attempts), seconds, calls.usage, measured=measured)

    def result(
        self, chosen: Attempt, reason: str, *, degraded: bool = False, output: str | None = None
    ) -> Result:
        return Result(
            output=chosen.output if output is None else output,
            degraded=degraded,
            attempts=with_all_usage(self.attempts, self.path),
            path=tuple(self.path),
            chosen=chosen.number,
            stop_reason=reason,
            decisions=tuple(self.decisions),
        )
