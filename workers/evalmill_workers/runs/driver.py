"""One run, from its ticket to its record: through the graph, then graded outside it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from evalmill.assembly import Toolbox, build_agent, build_harness
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.grading import Grader
from evalmill.languages.python import find_code
from evalmill.loop.context import Agent, Context
from evalmill.loop.result import Attempt
from evalmill.loop.scope import note_wait
from evalmill.model.prompts import first_prompt
from evalmill.reply import Reply
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill_sandbox.errors import SandboxError
from evalmill_scheduler.protocol.messages import Route
from evalmill_workers.faults import BrokenProblem
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

T = TypeVar("T")
Ask = Callable[[HeldRun, Route, str, int], Awaitable[Reply]]

_SANDBOX_PAUSES = (0.2, 1.0, 3.0)
_JOB_STARTS: ContextVar[list[float]] = ContextVar("job_starts")


def note_job_start() -> None:
    """For `Sandbox.on_wait`."""
    _JOB_STARTS.get([]).append(time.monotonic())


class Driver:
    def __init__(
        self, run: HeldRun, problem: Problem, grader: Grader, ask: Ask, metrics: WorkerMetrics
    ) -> None:
        self._run, self._problem, self._grader = run, problem, grader
        self._ask, self._metrics = ask, metrics

    async def drive(self) -> RunRecord:
        run, ticket, problem = self._run, self._run.ticket, self._problem
        toolbox = self._toolbox(problem.visible)
        task = first_prompt(ticket.routes[""].settings, problem.prompt, problem.entry_point)
        result = await build_harness(ticket.harness, toolbox).run(
            task, seed=ticket.seed, journal=run, on_step=self._metrics.count_step
        )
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

    def _toolbox(self, visible: Problem) -> Toolbox:
        """All that the graph can reach. The hidden tests are not in it."""
        ticket, grader = self._run.ticket, self._grader
        continues = ticket.routes[""].settings.api == "completions"
        return Toolbox(
            task_id=visible.task_id,
            prompt=visible.prompt,
            entry_point=visible.entry_point,
            agent=self._agent(""),
            model=self._agent,
            find_code=partial(
                find_code,
                prompt=visible.prompt,
                entry_point=visible.entry_point,
                continues=continues,
                settings=ticket.grading,
            ),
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
        code = await toolbox.code_in(attempt.output)
        grade = await self._sandboxed(self._grader.grade, self._problem, code)
        if attempt.reply.truncated and not grade.plus:
            grade = replace(grade, kind="truncated")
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
        """Only the time since its last job got a slot is the run's own. The rest is load."""
        began, starts = time.monotonic(), list[float]()
        token = _JOB_STARTS.set(starts)
        try:
            return await self._with_retries(partial(work, *given, **named))
        finally:
            _JOB_STARTS.reset(token)
            note_wait(max(starts, default=time.monotonic()) - began)

    async def _with_retries(self, work: Callable[[], Awaitable[T]]) -> T:
        pauses = list(_SANDBOX_PAUSES)
        while True:
            try:
                return await work()
            except SandboxError as fault:
                self._metrics.sandbox_faults.inc()
                if not pauses:
                    self._run.note_fault(fault)
                    raise
                await asyncio.sleep(pauses.pop(0))
            except InputError as error:
                self._run.note_fault(broken := BrokenProblem(str(error)))
                raise broken from error
