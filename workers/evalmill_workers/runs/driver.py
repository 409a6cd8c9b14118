"""One run, from its ticket to its record: through the graph, then graded outside it."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from evalmill.assembly import build_agent, build_harness
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.grading import Grader
from evalmill.loop.context import Agent, Context
from evalmill.loop.regrading import regrade
from evalmill.loop.result import Attempt, Result
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import Scope
from evalmill.loop.session import open_session
from evalmill.model.prompts import first_prompt
from evalmill.plugins.toolbox import Toolbox
from evalmill.reply import Reply, Usage
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill_sandbox.errors import SandboxError
from evalmill_scheduler.protocol.messages import Route
from evalmill_workers.faults import BrokenProblem
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

T = TypeVar("T")
Ask = Callable[[HeldRun, Route, str, int], Awaitable[Reply]]


class Driver:
    """What takes one run through its cell's harness, and grades its attempts."""

    def __init__(
        self, run: HeldRun, problem: Problem, grader: Grader, ask: Ask, metrics: WorkerMetrics
    ) -> None:
        self._run, self._problem, self._grader = run, problem, grader
        self._ask, self._metrics = ask, metrics
        self._continues = run.ticket.routes[""].settings.api == "completions"

    async def drive(self) -> RunRecord:
        run, ticket, problem = self._run, self._run.ticket, self._problem
        toolbox = self._toolbox(problem.visible)
        task = first_prompt(ticket.routes[""].settings, problem.prompt, problem.entry_point)
        harness = build_harness(ticket.harness, toolbox)
        if ticket.earlier is None:
            on_step = self._metrics.count_step
            result = await harness.run(task, seed=ticket.seed, journal=run, on_step=on_step)
        else:
            result = await self._regraded(ticket.earlier, harness._parts, toolbox)
        if run.fault is not None:
            raise run.fault
        return RunRecord(
            problem=problem.task_id,
            sample=ticket.sample,
            attempts=tuple([await self._graded(each, toolbox) for each in result.attempts]),
            chosen=result.chosen,
            degraded=result.degraded,
            stop_reason=result.stop_reason,
            path=result.path,
        )

    async def _regraded(self, run: RunRecord, parts: HarnessParts, toolbox: Toolbox) -> Result:
        """A judge's replies are not kept, so it is asked again only if what it rests on changed."""
        judged = {
            step.attempt for step in run.path if step.node == "Validate" and step.usage != Usage()
        }
        attempts, unchanged = [], set()
        for each in run.attempts:
            assert each.verdict is not None
            attempts.append(
                Attempt(
                    each.number, each.prompt, each.reply, each.verdict, each.usage, each.seconds
                )
            )
            if each.number in judged:
                code = await toolbox.code_in(each.reply.text)
                if (code, (await toolbox.check_base(code)).passed) == (each.code, each.grade.base):
                    unchanged.add(each.number)
        context = Context(attempts[0].prompt, seed=self._run.ticket.seed)
        async with open_session((), checkpoint=None, journal=self._run) as session:
            state = RunState(context.task, context.seed, Scope(session, context))
            return await regrade(state, parts, attempts, run.path, run.stop_reason, unchanged)

    def _toolbox(self, visible: Problem) -> Toolbox:
        """All that the graph can reach. The hidden tests are not in it."""
        grader, continues = self._grader, self._continues
        return Toolbox(
            task_id=visible.task_id,
            prompt=visible.prompt,
            entry_point=visible.entry_point,
            agent=self._agent(""),
            model=self._agent,
            find_code=partial(grader.find_code, visible, continues=continues),
            check_base=partial(self._sandboxed, grader.check, visible),
            check_cases=partial(self._sandboxed, grader.check_cases),
            run_script=partial(self._sandboxed, grader.run_script),
            continues=continues,
        )

    def _agent(self, label: str) -> Agent:
        route = self._run.ticket.routes[label]

        async def model(prompt: str, context: Context) -> Reply:
            return await self._ask(self._run, route, prompt, context.seed)

        wrapper = route.settings.agent
        return model if wrapper is None else build_agent(wrapper, model)

    async def _graded(self, attempt: Attempt, toolbox: Toolbox) -> AttemptRecord:
        began = time.monotonic()
        given = (
            self._problem,
            attempt.reply,
            self._continues,
            await toolbox.code_in(attempt.output),
        )
        code, grade = await self._sandboxed(self._grader.grade_reply, *given)
        self._metrics.grading.observe(time.monotonic() - began)
        return AttemptRecord(
            number=attempt.number,
            prompt=attempt.prompt,
            reply=attempt.reply,
            code=code,
            verdict=attempt.verdict,
            grade=grade,
            usage=attempt.usage,
            seconds=attempt.seconds,
        )

    async def _sandboxed(self, work: Callable[..., Awaitable[T]], *given: Any, **named: Any) -> T:
        """A fault fails the run even if a plugin swallows it."""
        try:
            return await work(*given, **named)
        except SandboxError as fault:
            self._run.note_fault(fault)
            raise
        except InputError as error:
            self._run.note_fault(broken := BrokenProblem(str(error)))
            raise broken from error
