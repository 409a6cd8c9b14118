"""The strategies that choose another strategy, or another agent."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from evalmill.errors import InputError
from evalmill.loop.callbacks import check_made
from evalmill.loop.context import Agent
from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.repair.prompts import feedback


def route(
    kinds: Mapping[str, RepairStrategy], default: RepairStrategy | None = None
) -> RepairStrategy:
    """A strategy for each kind of error, and `default` (feedback) for the others."""
    table, otherwise = dict(kinds), default or feedback()
    _check_parts("route", otherwise, *table.values())

    async def strategy(request: RepairRequest) -> Plan:
        return await plan_of(table.get(request.attempt.verdict.kind, otherwise), request)

    return strategy


def escalate(
    agent: Agent,
    *,
    after: int = 1,
    on: Collection[str] = (),
    repair: RepairStrategy | None = None,
) -> RepairStrategy:
    """Hand over to `agent` for good once `after` attempts have failed (with a kind in `on`)."""
    if after < 1:
        raise InputError(f"escalate's `after` must be 1 or more, not {after}.")
    kinds, prompting = {on} if isinstance(on, str) else set(on), repair or feedback()
    _check_parts("escalate", agent, prompting)

    async def strategy(request: RepairRequest) -> Plan:
        plan = await plan_of(prompting, request)
        failures = sum(not kinds or each.verdict.kind in kinds for each in request.attempts)
        if failures < after:
            return plan
        return replace(plan, agents=tuple(agent if a is None else a for a in plan.agents))

    return strategy


def best_of(*agents: Agent, own: int = 0, repair: RepairStrategy | None = None) -> RepairStrategy:
    """Ask all `agents`, and the harness's own `own` times, at once. The best verdict is kept."""
    if own < 0 or own + len(agents) < 1:
        raise InputError("best-of needs candidates: name some models, or set `own` to 1 or more.")
    candidates, prompting = (None,) * own + agents, repair or feedback()
    _check_parts("best_of", *agents, prompting)

    async def strategy(request: RepairRequest) -> Plan:
        return replace(await plan_of(prompting, request), agents=candidates)

    return strategy


def _check_parts(name: str, *parts: object) -> None:
    """Now, and not once a first attempt has been paid for."""
    for part in parts:
        if not callable(part):
            raise InputError(f"{name} takes agents and strategies themselves, not {part!r:.80}.")
    check_made(*parts)
