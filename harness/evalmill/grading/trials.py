"""Putting a program and its tests to a sandbox, each pair only once."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.execution import Execution
from evalmill.grading.cache import GradingCache
from evalmill.grading.keys import key_of
from evalmill.grading.stored import ReadStored
from evalmill.languages import language_named
from evalmill.settings import GradingSettings
from evalmill.testkinds import kind_and_language
from evalmill.testkinds.kind import GradingContext, TestKind
from evalmill.timing import note_wait, waiting
from evalmill.verdict import Verdict
from evalmill_sandbox import Sandbox
from evalmill_sandbox.job import Ending, Job, OnRecords

NO_CODE = Verdict(False, "no_code", "The reply holds no code")
_SLOW_TESTS_SECONDS = 0.1

_Judging = Callable[[], Awaitable[Verdict]]


class CachedTrials:
    """In keys, `where` stands for the rules and the sandbox, and `how` for those and the limits."""

    def __init__(
        self,
        sandbox: Sandbox,
        settings: GradingSettings,
        cache: GradingCache,
        stored: ReadStored,
        where: str,
        how: str,
    ) -> None:
        self._sandbox, self._settings, self._cache = sandbox, settings, cache
        self._open_piece = partial(cache.lender.lend, stored, sandbox.slots)
        self._where, self._how = where, how

    def context(self, problem: Problem) -> tuple[TestKind[Any], GradingContext]:
        kind, language = kind_and_language(problem)
        builds = self._cache._builds_in(self._where)
        return kind, GradingContext(
            problem, language, self._settings, self.run, self._open_piece, builds=builds
        )

    async def tests(self, problem: Problem, plus: bool) -> Any:
        kind, given = self.context(problem)
        key = key_of(self._where, problem.digest, str(plus), *(["fair"] if given.fair else []))
        return await self._cache.tests(key, partial(kind.prepare, given, plus), kind.load)

    def against(self, problem: Problem, stage: str, code: str) -> Awaitable[Verdict]:
        kind, given = self.context(problem)

        async def compute() -> Verdict:
            tests = await self.tests(problem, stage.endswith("plus"))
            judge = partial(kind.judge, given, tests, code, stage.startswith("check"))
            if tests.reference_seconds < _SLOW_TESTS_SECONDS:
                return await judge()
            return await self._once_a_form(problem, stage, code, judge)

        return self.verdict(problem.digest, stage, code, compute)

    async def verdict(self, name: str, stage: str, code: str, compute: _Judging) -> Verdict:
        """All the time that it takes is a wait, but for what `run` takes back."""
        if not code or code.isspace():
            return NO_CODE
        with waiting():
            return await self._cache.verdict(key_of(self._how, name, stage, code), compute)

    async def executions(
        self,
        problem: Problem,
        name: str,
        code: str,
        compute: Callable[[], Awaitable[list[Execution]]],
    ) -> list[Execution]:
        key = key_of(self._how, problem.visible.digest, "executions", name, code)
        with waiting():
            return await self._cache.executions(key, compute)

    async def run(self, job: Job, on_records: OnRecords) -> Ending:
        ending = await self._sandbox.run(job, on_records)
        note_wait(-ending.wall_seconds if job.role == "candidate" else 0.0)
        return ending

    async def _once_a_form(
        self, problem: Problem, stage: str, code: str, judge: _Judging
    ) -> Verdict:
        """Programs that differ only in comments, quotes and layout share a slow verdict."""
        normal_form = language_named(problem.language).normal_form
        form = await asyncio.to_thread(normal_form, code, self._sandbox.python)
        ours = False

        async def compute() -> Verdict:
            nonlocal ours
            ours = True
            return await judge()

        if form is not None:
            key = key_of(key_of(self._how, problem.digest, stage), form)
            verdict = await self._cache.verdict(key, compute, counted=False)
            # The other kinds quote a line of the program that ran.
            if ours or verdict.kind in ("passed", "wrong_answer", "timeout"):
                return verdict
        return await judge()
