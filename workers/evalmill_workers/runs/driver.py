"""One run, from its ticket to its record: through the graph, then graded outside it."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from evalmill.assembly import build_harness
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.store import MissingTests
from evalmill.errors import InputError
from evalmill.grading import Grader
from evalmill.harness import Harness
from evalmill.loop.context import Context
from evalmill.loop.journal import Entry
from evalmill.loop.keys import STEERED, place_of
from evalmill.loop.once import prepare
from evalmill.loop.regrading import regrade
from evalmill.loop.result import Attempt, Result
from evalmill.loop.run_state import RunState
from evalmill.loop.scope import CURRENT, Scope
from evalmill.loop.session import open_session
from evalmill.model.asking import prompt_for
from evalmill.plugins.toolbox import Toolbox
from evalmill.problem_toolbox import toolbox_of
from evalmill.reply import Usage
from evalmill.settings import names_hidden_tests
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill.sweepfile.run_journal import journal_of, with_journal
from evalmill_sandbox.errors import SandboxError
from evalmill_workers.faults import BrokenProblem, LostTests
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun
from evalmill_workers.runs.run_models import Ask, RunModels

T = TypeVar("T")

_HOW_TO_RESTORE = "Give the sweep's TOML to `run` or `submit` again, which stores them anew."


class Driver:
    """The driver of one run, which takes it through its cell's harness and grades its attempts."""

    def __init__(
        self, run: HeldRun, problem: Problem, grader: Grader, ask: Ask, metrics: WorkerMetrics
    ) -> None:
        self._run, self._problem, self._grader = run, problem, grader
        self._models, self._metrics = RunModels(run, problem, ask), metrics
        self._continues = run.ticket.routes[""].settings.api == "completions"

    async def drive(self) -> RunRecord:
        run, ticket, problem = self._run, self._run.ticket, self._problem
        toolbox = self._toolbox()
        task = prompt_for(ticket.routes[""].settings, problem.visible)
        harness = build_harness(ticket.harness, toolbox, self._models.once.values())
        if ticket.earlier is not None:
            run.entries |= {entry.key: entry for entry in journal_of(ticket.earlier)}
        # Candidates are graded again by going over their journal, which has all their replies.
        if ticket.earlier is None or ticket.harness.candidates > 1:
            on_step = self._metrics.count_step
            result = await harness.run(task, seed=ticket.seed, journal=run, on_step=on_step)
        else:
            result = await self._regraded(ticket.earlier, harness, toolbox)
        if run.fault is not None:
            raise run.fault
        record = RunRecord(
            problem=problem.task_id,
            sample=ticket.sample,
            attempts=tuple([await self._graded(each, toolbox) for each in result.attempts]),
            chosen=result.chosen,
            degraded=result.degraded,
            stop_reason=result.stop_reason,
            path=result.path,
        )
        return with_journal(record, run.used_entries())

    async def _regraded(self, run: RunRecord, harness: Harness, toolbox: Toolbox) -> Result:
        """0.1 kept no judge's replies, so one is asked again only if what it rests on changed."""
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
            await prepare(state, harness._once)
            earlier = (attempts, run.path, run.stop_reason)
            return await regrade(state, harness._parts, *earlier, unchanged)

    async def _is_as_before(self, attempt: AttemptRecord, toolbox: Toolbox) -> bool:
        """Its code, and the result of those tests that the harness may see."""
        if (code := await toolbox.code_in(attempt.reply.text)) != attempt.code:
            return False
        if check_hidden := toolbox._built_in.check_hidden:
            return (await check_hidden(code)).passed == attempt.grade.plus
        if not self._problem.has_base:
            return True
        return (await toolbox.check_base(code)).passed == attempt.grade.base

    def _toolbox(self) -> Toolbox:
        """All that the graph can reach. The hidden tests are in it only if the sweep says so."""
        tools = toolbox_of(
            self._problem,
            self._grader,
            continues=self._continues,
            hidden=names_hidden_tests(self._run.ticket.harness),
            guard=self._sandboxed,
            note_use=self._note_use,
        )
        return self._models.added_to(tools)

    async def _note_use(self, tests: str) -> None:
        """In the journal, since a run that resumes does not check an attempt again."""
        scope, harness = CURRENT.get(), self._run.ticket.harness
        if scope is None or (place := place_of(scope.prefix)) is None:
            return
        chooses = harness.candidates > 1 and harness.select is None
        if place.node == "Validate" and harness.max_attempts == 1 and not chooses:
            return
        # An agent's use of them in a first generation is in the baseline too.
        node = "Repair" if place.node == "Generate" and place.attempt > 1 else place.node
        if self._run.recall(key := f"{STEERED}{node}:{tests}") is None:
            await self._run.record(Entry(key, 0.0))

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
            candidate=attempt.candidate,
            standing=attempt.standing,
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
