"""The state machine. Each node's return type is its edges, so mypy checks the graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from pydantic_graph import BaseNode, End, Graph, GraphBuilder, GraphRunContext

from evalmill.concurrency import together
from evalmill.errors import ContextOverflow, InputError
from evalmill.hashing import content_hash
from evalmill.loop import review
from evalmill.loop.decide import best, decide, rank
from evalmill.loop.journal import Entry
from evalmill.loop.result import Attempt, Decision, Result, Step
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import InnerCalls, whole_reply
from evalmill.loop.strategy import Plan, RepairRequest, plan_of
from evalmill.model.chat import extended
from evalmill.verdict import Verdict

Node = BaseNode[RunState, HarnessParts, Result]
Run = GraphRunContext[RunState, HarnessParts]


@dataclass
class Generate(Node):
    """The node that asks for an answer: from one agent, or from several at once."""

    plan: Plan
    granted: bool = False

    async def run(self, ctx: Run) -> Validate | Decide:
        state, parts = ctx.state, ctx.deps
        repairing = bool(state.attempts)
        limit, timeout = parts.rules.budget.seconds, None
        meter = state.scope.session.meter
        # A call that is cut off never says what it cost, and a pipeline's limit has to know.
        cuts_off = parts.cuts_off and not (meter is not None and meter.counts_usage)
        if repairing and cuts_off and limit is not None and not self.granted:
            timeout = limit - state.spent.seconds
        entries = await together(
            state.scope.generate(
                state.name("generate", candidate),
                parts.agent if agent is None else agent,
                self.plan.prompt,
                state.context(candidate, self.plan.temperature),
                repairing=repairing,
                timeout=timeout,
            )
            for candidate, agent in enumerate(self.plan.agents, 1)
        )
        step = state.visit_entries("Generate", entries)
        answers = {n: entry for n, entry in enumerate(entries, 1) if entry.reply is not None}
        if not answers:
            state.halts += 1
            return Decide(halted=entries[0].halted)
        return Validate(entries[0].prompt or self.plan.prompt, answers, step)


@dataclass
class Validate(Node):
    """The node that checks each answer, and keeps the best as the attempt."""

    prompt: str
    answers: dict[int, Entry]
    generated: Step

    async def run(self, ctx: Run) -> Decide:
        state = ctx.state
        replies = {candidate: whole_reply(entry) for candidate, entry in self.answers.items()}
        entries = await together(
            state.scope.validate(
                state.name("validate", n), ctx.deps.validator, reply, state.context(n)
            )
            for n, reply in replies.items()
        )
        verdicts = [entry.verdict for entry in entries if entry.verdict is not None]
        reply, verdict = max(
            zip(replies.values(), verdicts, strict=True), key=lambda pair: rank(pair[1])
        )
        step = state.visit_entries("Validate", entries)
        usage, seconds = self.generated.usage + step.usage, self.generated.seconds + step.seconds
        state.attempts.append(Attempt(step.attempt, self.prompt, reply, verdict, usage, seconds))
        return Decide()


@dataclass
class Decide(Node):
    halted: str | None = None

    async def run(self, ctx: Run) -> Repair | Fallback | Review | End[Result]:
        state, started = ctx.state, perf_counter()
        move, reason = decide(ctx.deps.rules, state.attempts, state.spent, self.halted)
        state.visit("Decide", len(state.attempts), measured=perf_counter() - started)
        match move:
            case "repair":
                return Repair()
            case "fallback":
                return Fallback(reason)
            case "review":
                return Review(reason)
            case "end":
                return End(state.result(state.attempts[-1], reason))


@dataclass
class Repair(Node):
    """The node that builds the next prompt. `retry` is set when a person asked for it."""

    retry: Decision | None = None

    async def run(self, ctx: Run) -> Generate | Decide:
        state, started, calls = ctx.state, perf_counter(), InnerCalls()
        request = self._request(state, ctx.deps)
        work = partial(plan_of, ctx.deps.repair, request)
        try:
            plan, _ = await state.scope.within(
                state.name("repair"), state.context(), calls, work, salt="repair"
            )
        except ContextOverflow:
            # As for the repair prompt itself: a failed run here would drop the hard problems.
            state.visit_calls("Repair", calls, perf_counter() - started)
            return Decide(halted="context_overflow")
        if self.retry is not None and self.retry.text not in plan.prompt:
            note = f"\n\nA reviewer's note: {self.retry.text}"
            plan = replace(plan, prompt=extended(plan.prompt, note))
        state.visit_calls("Repair", calls, perf_counter() - started)
        return Generate(plan, granted=self.retry is not None)

    def _request(self, state: RunState, parts: HarnessParts) -> RepairRequest:
        attempt = state.attempts[-1 if self.retry is None else self.retry.attempt - 1]
        if self.retry is not None and attempt.verdict.passed:
            reason = self.retry.text or "A reviewer asked for another answer."
            attempt = replace(attempt, verdict=Verdict(False, "review", reason))
        limit = parts.rules.budget.attempts
        last_chance = limit is not None and len(state.attempts) + 1 >= limit
        return RepairRequest(state.task, attempt, tuple(state.attempts), last_chance)


@dataclass
class Fallback(Node):
    reason: str

    async def run(self, ctx: Run) -> End[Result]:
        state, started = ctx.state, perf_counter()
        chosen = best(state.attempts)
        state.visit("Fallback", len(state.attempts), measured=perf_counter() - started)
        return End(state.result(chosen, self.reason, degraded=True))


@dataclass
class Review(Node):
    """The node that acts on a person's decision, or stops the run until there is one."""

    reason: str

    async def run(self, ctx: Run) -> Repair | End[Result]:
        state, checkpoint = ctx.state, ctx.state.scope.session.checkpoint
        if checkpoint is None:
            raise InputError(NEEDS_CHECKPOINT)
        # A decision holds for the answers that the person saw, and for no others.
        seen = content_hash([attempt.output for attempt in state.attempts])[:16]
        decision = checkpoint.decision(
            review.Review(
                checkpoint=checkpoint.path,
                key=f"{state.scope.prefix}review/{len(state.decisions) + 1}/{seen}",
                stage=state.stage,
                task=state.task,
                attempts=tuple(state.attempts),
                proposed=_proposed(state).number,
                reason=self.reason,
            )
        )
        state.decisions.append(decision)
        state.visit("Review", len(state.attempts))
        chosen = state.attempts[decision.attempt - 1]
        match decision.action:
            case "retry":
                return Repair(decision)
            case "accept":
                return End(state.result(chosen, "accepted"))
            case "edit":
                return End(state.result(chosen, "edited", output=decision.text))
            case "reject":
                return End(state.result(chosen, "rejected", degraded=True, output=""))


NEEDS_CHECKPOINT = 'A run waits for review in its checkpoint: pass checkpoint="run.jsonl" to run().'


def _proposed(state: RunState) -> Attempt:
    """The best attempt that the person has not already sent back."""
    sent_back = {decision.attempt for decision in state.decisions}
    return best([each for each in state.attempts if each.number not in sent_back] or state.attempts)


# mypy does not take Graph for generic.
def _build() -> Graph:  # type: ignore[type-arg, unused-ignore]
    builder = GraphBuilder(
        name="harness",
        state_type=RunState,
        deps_type=HarnessParts,
        input_type=Generate,
        output_type=Result,
        auto_instrument=False,
    )
    builder.add(
        builder.edge_from(builder.start_node).to(Generate),
        *(builder.node(node) for node in (Generate, Validate, Decide, Repair, Fallback, Review)),
    )
    return builder.build()


GRAPH = _build()


async def walk(state: RunState, parts: HarnessParts) -> Result:
    """The graph has no forks. Its own runner, with a task for each step, would cost a sixth of a
    short run's CPU.
    """
    context = Run(state=state, deps=parts)
    node: Node | End[Result] = Generate(Plan(state.task))
    while not isinstance(node, End):
        node = await node.run(context)
    return node.data
