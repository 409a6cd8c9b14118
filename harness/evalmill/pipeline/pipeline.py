"""A pipeline, from its first stage to its last."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any, Generic, TypeVar

from evalmill.concurrency import run_blocking
from evalmill.errors import InputError
from evalmill.harness import Harness
from evalmill.loop.budget import Budget, checked_budget
from evalmill.loop.context import Agent, Context
from evalmill.loop.graph import NEEDS_CHECKPOINT
from evalmill.loop.inner_calls import in_scope
from evalmill.loop.result import Step
from evalmill.loop.scope import Scope
from evalmill.loop.session import open_session
from evalmill.pipeline.outcome import PipelineResult, StageResult
from evalmill.pipeline.stage_run import OnStep, all_at_once, run_stage
from evalmill.pipeline.stages import Flow, Parallel, Stage
from evalmill.pipeline.state import Fields, Write
from evalmill.pipeline.wiring import check_field, check_wiring, stages_in
from evalmill.reply import Reply

S = TypeVar("S")


class Pipeline(Generic[S]):
    """Stages that run in order over a dataclass. At its `budget` it raises `BudgetReached`."""

    def __init__(self, state_type: type[S], *stages: Flow, budget: Budget | None = None) -> None:
        self._type, self._flow, self._budget = state_type, stages, checked_budget(budget)
        self._fields = Fields(state_type)
        check_wiring(stages, self._fields)

    async def run(
        self,
        state: S,
        *,
        seed: int = 0,
        checkpoint: str | PathLike[str] | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> PipelineResult[S]:
        """Run to the end, resuming from `checkpoint` if it has anything. `state` is not changed."""
        if not isinstance(state, self._type):
            raise InputError(f"This pipeline runs on a {self._type.__name__}, not {state!r:.80}.")
        identity = ("pipeline", self._fields.identity(state), seed)
        async with open_session(identity, checkpoint=checkpoint, budget=self._budget) as session:
            return await self._run_in(Scope(session, Context("", seed=seed)), state, on_step)

    def run_sync(
        self,
        state: S,
        *,
        seed: int = 0,
        checkpoint: str | PathLike[str] | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> PipelineResult[S]:
        return run_blocking(self.run(state, seed=seed, checkpoint=checkpoint, on_step=on_step))

    def as_agent(self, *, takes: str, gives: str) -> Agent:
        """An agent that starts with its prompt in the field `takes`, and answers with `gives`."""
        check_field(takes, self._fields, "The agent takes")
        check_field(gives, self._fields, "The agent gives")
        if self._budget is not None:
            raise InputError("An agent spends its caller's budget. Move this pipeline's there.")

        async def agent(prompt: str, context: Context | None = None) -> Reply:
            async def nested(scope: Scope) -> PipelineResult[S]:
                name, inner = scope.next_call("pipeline", prompt)
                return await self._run_in(scope.branch(name, inner), self._type(**{takes: prompt}))

            result = await in_scope(context or Context(prompt), nested)
            reason = "degraded" if result.degraded else "stop"
            return Reply(getattr(result.state, gives), finish_reason=reason, **vars(result.usage))

        return agent

    async def _run_in(self, scope: Scope, state: S, on_step: OnStep = None) -> PipelineResult[S]:
        stages = list(stages_in(self._flow))
        # Now, and not once the stages before it have been paid for.
        waits = any(isinstance(each.agent, Harness) and each.agent._waits for each in stages)
        if waits and scope.session.checkpoint is None:
            raise InputError(NEEDS_CHECKPOINT)
        walk = _Walk(self._fields, scope, on_step)
        state = self._fields.apply(state, await walk.writes_of(self._flow, state))
        return PipelineResult(state, {stage.name: walk.done[stage.name] for stage in stages})


@dataclass
class _Walk:
    fields: Fields
    scope: Scope
    on_step: OnStep
    done: dict[str, StageResult] = field(default_factory=dict)

    async def writes_of(self, flow: Flow, state: Any) -> list[Write]:
        if isinstance(flow, Stage):
            value, runs = await run_stage(flow, state, self.scope, self.on_step)
            self.done[flow.name] = StageResult(runs)
            return [(flow.writes, value)]
        if isinstance(flow, Parallel):
            jobs = [partial(self.writes_of, branch, state) for branch in flow.branches]
            return [write for branch in await all_at_once(jobs, flow.limit) for write in branch]
        writes: list[Write] = []
        for part in flow:
            writes += await self.writes_of(part, self.fields.apply(state, writes))
        return writes
