"""What a repair strategy is given, and what it returns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from evalmill.loop.callbacks import call
from evalmill.loop.context import Agent
from evalmill.loop.result import Attempt
from evalmill.model.chat import Prompt, as_text, checked_temperature


@dataclass(frozen=True)
class RepairRequest:
    """What a strategy is given. `attempt` is the latest, unless a reviewer chose another."""

    task: str
    attempt: Attempt
    attempts: tuple[Attempt, ...]
    last_chance: bool = False


@dataclass(frozen=True, init=False)
class Plan:
    """The next prompt or messages, and the agents to ask at once. `None` is the harness's own."""

    prompt: str
    agents: tuple[Agent | None, ...] = (None,)
    temperature: float | None = None

    def __init__(
        self,
        prompt: Prompt,
        agents: tuple[Agent | None, ...] = (None,),
        temperature: float | None = None,
    ) -> None:
        if not agents:
            raise ValueError("A plan needs at least one agent.")
        object.__setattr__(self, "prompt", as_text(prompt))
        object.__setattr__(self, "agents", agents)
        object.__setattr__(self, "temperature", checked_temperature(temperature))


RepairStrategy: TypeAlias = Callable[[RepairRequest], Prompt | Plan | Awaitable[Prompt | Plan]]


async def plan_of(strategy: RepairStrategy, request: RepairRequest) -> Plan:
    """What a strategy returns, sync or async, as a plan: for a strategy built on another."""
    plan = await call(strategy, request, None)
    if isinstance(plan, str | list):
        return Plan(plan)
    if not isinstance(plan, Plan):
        raise TypeError(
            f"A repair strategy must return a prompt or a Plan, not {type(plan).__name__}."
        )
    return plan
