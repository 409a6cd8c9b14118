"""One run, from its ticket to its record: through the graph, then graded outside it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from evalmill.assembly import build_agent, build_harness
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.store import MissingTests
from evalmill.errors import InputError
from evalmill.grading import Grader
from evalmill.languages.thinking import set_apart
from evalmill.loop.context import Agent, Context
from evalmill.loop.regrading import regrade
from evalmill.loop.result import Attempt, Result
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import Scope
from evalmill.loop.session import open_session
from evalmill.model.asking import is_prose, prompt_for, settings_for
from evalmill.plugins.toolbox import BuiltInTools, Toolbox
from evalmill.reply import Reply, Usage
from evalmill.settings import names_hidden_tests
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill.validators.sandboxed import can_be_imported
from evalmill_sandbox.errors import SandboxError
from evalmill_scheduler.protocol.messages import Route
from evalmill_workers.faults import BrokenProblem, LostTests
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

T = TypeVar("T")
Ask = Callable[[HeldRun, Route, str, int, bool], Awaitable[Reply]]

_HOW_TO_RESTORE = "Give the sweep's TOML to `run` or `submit` again, which stores them anew."


class Driver:
    """The driver of one run, which takes it through its cell's harness and grades its attempts."""

    def __init__(
        self, run: HeldRun, problem: Problem, grader: Grader, ask: Ask, metrics: WorkerMetrics
    ) -> None:
        self._run, self._problem, self._grader = run, problem, grader
        self._ask, self._metrics = ask, metrics
        self._continues = run.ticket.routes[""].settings.api == "completions"

    async def drive(self) -> RunRecord:
        run, ticket, problem = self._run, self._run.ticket, self._problem
        toolbox = self._toolbox(problem.visible)
        task = prompt_for(ticket.routes[""].settings, problem.visible)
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
        validations = (step for step in run.path if step.node == "Validate")
        judged = {step.attempt for step in validations if step.usage != Usage()}
        attempts, unchanged = [], set()
        for each in run.attempts:
            assert each.verdict is not None
            spent = (each.usage, each.seconds)
            attempts.append(Attempt(each.number, each.prompt, each.reply, each.verdict, *spent))
            if each.number in judged and await self._is_as_before(each, toolbox):
                unchanged.add(each.number)
        context = Context(attempts[0].prompt, seed=self._run.ticket.seed)
        async with open_session((), checkpoint=None, journal=self._run) as session:
            state = RunState(context.task, context.seed, Scope(session, context))
            return await regrade(state, parts, attempts, run.path, run.stop_reason, unchanged)

    async def _is_as_before(self, attempt: AttemptRecord, toolbox: Toolbox) -> bool:
        """Its code, and the result of those tests that the harness may see."""
        if (code := await toolbox.code_in(attempt.reply.text)) != attempt.code:
            return False
        if check_hidden := toolbox._built_in.check_hidden:
            return (await check_hidden(code)).passed == attempt.grade.plus
        if not self._problem.has_base:
            return True
        return (await toolbox.check_base(code)).passed == attempt.grade.base

    def _toolbox(self, visible: Problem) -> Toolbox:
        """All that the graph can reach. The hidden tests are in it only if the sweep says so."""
        grader, continues, check_hidden = self._grader, self._continues, None
        if names_hidden_tests(self._run.ticket.harness):
            check_hidden = partial(self._sandboxed, grader.check_hidden, self._problem)
        judge = partial(self._agent, solves=False)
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
            _built_in=BuiltInTools(
                check_hidden, judge, can_be_imported(visible), is_prose(visible)
            ),
        )

    def _agent(self, label: str, *, solves: bool = True) -> Agent:
        route = self._run.ticket.routes[label]
        if solves:
            route = replace(route, settings=settings_for(route.settings, self._problem))

        async def model(prompt: str, context: Context) -> Reply:
            repairs = solves and context.attempt > 1
            reply = await self._ask(self._run, route, prompt, context.seed, repairs)
            return set_apart(reply, route.settings.thinking, route.settings.reasoning_markers)

        wrapper = route.settings.agent
        return model if wrapper is None else build_agent(wrapper, model)

    async def _graded(self, attempt: Attempt, toolbox: Toolbox) -> AttemptRecord:
        began = time.monotonic()
        found = await toolbox.code_in(attempt.output)
        given = (self._problem, attempt.reply, self._continues, found)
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
        self._run.testing += 1
        try:
            return await work(*given, **named)
        except SandboxError as fault:
            self._run.note_fault(fault)
            raise
        except MissingTests as error:
            self._run.note_fault(lost := LostTests(f"{error} {_HOW_TO_RESTORE}"))
            raise lost from error
        except InputError as error:
            self._run.note_fault(broken := BrokenProblem(str(error)))
            raise broken from error
        finally:
            self._run.testing -= 1
