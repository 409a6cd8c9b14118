"""What the graph's nodes are given, and what they build up."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalmill.hashing import derive_seed
from evalmill.loop.budget import Spent
from evalmill.loop.context import Agent, Context, Validator
from evalmill.loop.decide import StopRules
from evalmill.loop.result import Attempt, Decision, Result, Step
from evalmill.loop.scope import Scope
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

    def context(self, candidate: int = 1) -> Context:
        """The context of the attempt being made."""
        number = len(self.attempts) + 1
        parts = (number,) if candidate == 1 else (number, candidate)
        return Context(self.task, number, derive_seed(self.seed, *parts))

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

    def result(
        self, chosen: Attempt, reason: str, *, degraded: bool = False, output: str | None = None
    ) -> Result:
        return Result(
            output=chosen.output if output is None else output,
            degraded=degraded,
            attempts=tuple(self.attempts),
            path=tuple(self.path),
            chosen=chosen.number,
            stop_reason=reason,
            decisions=tuple(self.decisions),
        )
