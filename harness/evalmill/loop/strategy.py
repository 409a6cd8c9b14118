"""What a repair strategy is given, and what it returns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from evalmill.loop.callbacks import call
from evalmill.loop.context import Agent
from evalmill.loop.result import Attempt


@dataclass(frozen=True)
class RepairRequest:
    """What a strategy is given. `attempt` is the latest, unless a reviewer chose another."""

    task: str
    attempt: Attempt
    attempts: tuple[Attempt, ...]
    last_chance: bool = False


@dataclass(frozen=True)
class Plan:
    """The next prompt, and the agents to ask at once. `None` is the harness's own."""

    prompt: str
    agents: tuple[Agent | None, ...] = (None,)

    def __post_init__(self) -> None:
        if not self.agents:
            raise ValueError("A plan needs at least one agent.")


RepairStrategy: TypeAlias = Callable[[RepairRequest], str | Plan | Awaitable[str | Plan]]


async def plan_of(strategy: RepairStrategy, request: RepairRequest) -> Plan:
    plan = await call(strategy, request, None)
    if isinstance(plan, str):
        return Plan(plan)
    if not isinstance(plan, Plan):
        raise TypeError(
            f"A repair strategy must return a prompt or a Plan, not {type(plan).__name__}."
        )
    return plan
