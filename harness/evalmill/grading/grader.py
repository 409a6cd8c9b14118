"""Grades and verdicts for programs, from a sandbox and by way of the cache."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.concurrency import off_loop_if_long
from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.grading.cache import GradingCache
from evalmill.grading.keys import hash_of, key_of
from evalmill.grading.stored import ReadStored, read_from_cache
from evalmill.grading.trials import NO_CODE, CachedTrials
from evalmill.languages.built import BuiltLanguage
from evalmill.languages.thinking import after_thinking
from evalmill.reply import Reply, blamed_kind
from evalmill.settings import GradingSettings
from evalmill.testkinds import count_tests, packed_inputs
from evalmill.testkinds.building import check_build
from evalmill.testkinds.calls.cases import SCRIPT_CASES, given_cases
from evalmill.testkinds.calls.trial import Trial
from evalmill.testkinds.feedback import LOADING
from evalmill.testkinds.kind import FailedTest
from evalmill.verdict import Case, Grade, Verdict
from evalmill_sandbox import Sandbox, runner
from evalmill_sandbox.runner.records import value_record

# Raise it when the same reply could get another grade, or another reason. The cache then forgets,
# and unfinished sweeps are graded again. tests/release/test_rules.py asks whether to.
_VERSION = 3
RULES = f"{_VERSION}.{runner.VERSION}"
# The settings in a verdict's key. The others only find the code, which is in the key itself.
LIMITS = ("min_test_seconds", "reference_factor", "task_seconds", "memory_mb", "fresh", "rules")

_UNLOADED = ("no_code", "syntax_error", "missing_entry_point", "compile_error")
_NOTHING_TO_RUN = Execution(error=NO_CODE.reason)


@dataclass(frozen=True)
class _Doubt:
    """What a reference's own run showed. It is kept with references' outputs, not with verdicts."""

    text: str
    size = 1000
    reference_seconds = 0.0

    def to_bytes(self) -> bytes:
        return b"?" + self.text.encode()


class Grader:
    """A grader of programs under one set of limits. Several can share a sandbox and a cache.

    A reference solution that fails raises `InputError`, and a broken sandbox `SandboxError`.
    Without a `cache`, results are kept in memory only. `stored` reads large tests by digest.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        settings: GradingSettings | None = None,
        *,
        cache: GradingCache | None = None,
        stored: ReadStored = read_from_cache,
    ) -> None:
        self._settings = settings or GradingSettings()
        self._cache = cache or GradingCache(max_bytes=0)
        where = key_of(RULES, sandbox.fingerprint, str(sandbox.kind == "unsafe"))
        self._how = key_of(where, *(repr(getattr(self._settings, name)) for name in LIMITS))
        self._trials = CachedTrials(sandbox, self._settings, self._cache, stored, where, self._how)

    def find_code(self, problem: Problem, reply: str, continues: bool) -> str:
        """The program in a reply, or "". `continues`: the reply follows the problem's prompt."""
        kind, given = self._trials.context(problem)
        answer = reply if self._settings.as_is else after_thinking(reply)
        return kind.find_code(given, answer, continues)

    async def grade_reply(
        self, problem: Problem, reply: Reply, continues: bool, found: str | None = None
    ) -> tuple[str, Grade]:
        """The code in a reply, and its grade. `found` spares a second search for the code."""
        find = partial(self.find_code, problem, continues=continues)
        code = await off_loop_if_long(find, reply.text) if found is None else found
        grade = await self.grade(problem, code)
        return code, replace(grade, kind=blamed_kind(reply, grade.plus, grade.kind))

    async def grade(self, problem: Problem, code: str) -> Grade:
        """The base tests, then the plus tests, up to the first failure."""
        if not (problem.reference and problem.options.get("reference_vouches")):
            return replace(await self._grade(problem, code), doubt=problem.options.get("doubt", ""))
        # Side by side, since either may wait out a long limit.
        doubt = asyncio.ensure_future(self._doubt(problem))
        try:
            return replace(await self._grade(problem, code), doubt=await doubt)
        finally:
            doubt.cancel()
            await asyncio.gather(doubt, return_exceptions=True)

    async def check(self, problem: Problem, code: str) -> Verdict:
        """All the base tests, and never the plus tests. The score is the fraction that pass."""
        if not problem.has_base:
            return Verdict(True) if code.strip() else NO_CODE
        return await self._trials.against(problem.visible, "check", code)

    async def check_hidden(self, problem: Problem, code: str) -> Verdict:
        """As `check`, on the plus tests too. A score that this has steered is not comparable."""
        base = await self.check(problem, code)
        if not problem.has_plus:
            return base
        plus = await self._trials.against(problem, "check_plus", code)
        counts = count_tests(problem)
        score = (base.score * counts[0] + plus.score * counts[1]) / sum(counts)
        return replace(plus if base.passed else base, score=score)

    async def check_build(self, problem: Problem, code: str) -> Verdict:
        """Whether a program in a built language compiles. None of the problem's tests is used."""
        _, given = self._trials.context(problem.visible)
        if not isinstance(language := given.language, BuiltLanguage):
            raise InputError(f"{problem.task_id} is in Python, whose programs are not built.")
        compute = partial(check_build, given, language, code)
        return await self._trials.verdict(problem.visible.digest, "build", code, compute)

    async def try_reference(self, problem: Problem) -> Grade:
        """The grade of the problem's own reference solution, never from the cache."""
        kind, given = self._trials.context(problem)
        given = replace(given, role="reference")
        for plus, has_tests in enumerate((problem.has_base, problem.has_plus)):
            if has_tests:
                tests = await self._trials.tests(problem if plus else problem.visible, bool(plus))
                verdict = await kind.judge(given, tests, problem.reference, False)
                if not verdict.passed:
                    return Grade(
                        bool(plus) and problem.has_base, False, verdict.kind, verdict.reason
                    )
        return Grade(True, True, "passed")

    async def check_cases(
        self, code: str, entry_point: str, cases: Sequence[Case], atol: float = 0.0
    ) -> Verdict:
        """A case's arguments and expected value are plain data."""
        packed = await asyncio.to_thread(given_cases, entry_point, cases, atol)

        async def whole_expected(index: int, room: int) -> bytes:
            return await asyncio.to_thread(value_record, cases[index][1], room, sys.maxsize)

        name = key_of(entry_point, repr(atol), hash_of([*packed.inputs, *packed.expected]))
        trial = Trial(self._trials.run, self._settings, packed, code, True, whole_expected)
        return await self._trials.verdict(name, "cases", code, trial.verdict)

    async def run_script(self, code: str, script: str = "") -> Verdict:
        """Load the program, then run `script` among its names. It passes if nothing is raised.

        The script shares the program's process, so a hostile program can read or fool it.
        """
        trial = Trial(
            self._trials.run, self._settings, SCRIPT_CASES, code, True, script=script or "pass"
        )
        return await self._trials.verdict(script, "script", code, trial.verdict)

    async def run_inputs(
        self,
        problem: Problem,
        code: str,
        inputs: Sequence[Any] | None = None,
        *,
        trace: bool = False,
        stop_on_hang: bool = False,
    ) -> list[Execution]:
        """What the program does with each input: a tuple of arguments, or a script's stdin.

        Without `inputs` it gets those of the base tests. `trace` asks for its variables too.
        """
        kind, given = self._trials.context(problem.visible)
        given = replace(given, stop_on_hang=stop_on_hang)
        packed = None if inputs is None else packed_inputs(problem, inputs)

        async def compute() -> list[Execution]:
            tests = await self._trials.tests(problem.visible, False)
            executions = await kind.execute(given, tests, code, packed, trace)
            # An empty script would run well, and print nothing.
            return executions if code.strip() else [_NOTHING_TO_RUN] * len(executions)

        name = "base" if packed is None else hash_of(packed)
        return await self._trials.executions(
            problem, f"{name} {trace} {stop_on_hang}", code, compute
        )

    async def trace_base(self, problem: Problem, code: str, verdict: Verdict) -> Execution | None:
        """A traced run of the base test that `verdict` tells of, or None if it tells of none."""
        kind, given = self._trials.context(problem.visible)
        checked = await self.check(problem, code)
        # Other validators say these in the same words, and no test is behind them.
        is_unloaded = checked.kind in _UNLOADED or checked.reason.startswith(LOADING)
        if checked.passed or is_unloaded or checked.reason not in verdict.reason:
            return None

        async def compute() -> list[Execution]:
            tests = await self._trials.tests(problem.visible, False)
            # A verdict from the cache does not say which test it was.
            again = await kind.judge(replace(given, in_order=True), tests, code, False)
            if not isinstance(again, FailedTest) or again.reason != checked.reason:
                return []
            return await kind.execute(given, tests, code, [again.packed], True)

        return next(iter(await self._trials.executions(problem, "failure", code, compute)), None)

    async def _grade(self, problem: Problem, code: str) -> Grade:
        visible = problem.visible
        if not problem.has_base:
            only = await self._trials.against(problem, "plus", code)
            return Grade(only.passed, only.passed, only.kind, only.reason)
        base = self._cache.recent_verdict(key_of(self._how, visible.digest, "check", code))
        base = base or await self._trials.against(visible, "base", code)
        if not base.passed or not problem.has_plus:
            return Grade(base.passed, base.passed, base.kind, base.reason)
        plus = await self._trials.against(problem, "plus", code)
        return Grade(True, plus.passed, plus.kind, plus.reason)

    async def _doubt(self, problem: Problem) -> str:
        async def compute() -> _Doubt:
            grade = await self.try_reference(problem)
            # It is remembered for long, so one bad moment must not be enough.
            if not grade.plus and grade.kind != "timeout":
                grade = await self.try_reference(problem)
            said = f"Its reference solution fails here. {grade.reason}"
            return _Doubt("" if grade.plus else said)

        key = key_of(self._how, problem.digest, "doubt")
        found = await self._cache.tests(key, compute, lambda data: _Doubt(data[1:].decode()))
        assert isinstance(found, _Doubt)
        return found.text
