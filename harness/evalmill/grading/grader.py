"""Grades and verdicts for programs, from a sandbox and by way of the cache."""

import ast
import asyncio
import functools
import hashlib
import sys
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.grading.cache import GradingCache
from evalmill.grading.grade import Grade
from evalmill.languages.python.syntax import parse
from evalmill.settings import GradingSettings
from evalmill.testkinds.calls.cases import Cases, Incomparable
from evalmill.testkinds.calls.references import collect, compute_cases, reference_job
from evalmill.testkinds.calls.trial import Tests, Trial, whole_value_job
from evalmill.verdict import Verdict
from evalmill_sandbox import Sandbox, SandboxError
from evalmill_sandbox.job import pack_arguments
from evalmill_sandbox.reading import is_fault
from evalmill_sandbox.runner.plain import TooDeep, is_plain
from evalmill_sandbox.runner.records import value_record
from evalmill_sandbox.runner.wire import NOTE_BYTES

_SLOW_SUITE_SECONDS = 0.1
_LONGEST_PARSED = 20_000
_NO_CODE = Verdict(False, "no_code", "The reply holds no code")
_SCRIPT_SUITE = Cases("", [pack_arguments([])], [value_record(None, NOTE_BYTES, NOTE_BYTES)])


class Grader:
    """Cheap to make: graders with different settings can share a sandbox and a cache.

    A reference solution that fails raises `InputError`, and a broken sandbox `SandboxError`.
    Without a `cache`, results are kept in memory only.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        settings: GradingSettings | None = None,
        *,
        cache: GradingCache | None = None,
    ) -> None:
        self._sandbox = sandbox
        self._settings = settings or GradingSettings()
        self._cache = cache or GradingCache(max_bytes=0)
        # How code is found in a reply does not matter here: the code itself is in the key.
        limits = self._settings.model_dump_json(exclude={"as_is", "with_prompt"})
        self._where = _key(_own_source(), sandbox.fingerprint, str(sandbox.kind == "unsafe"))
        self._how = _key(self._where, limits)

    async def grade(self, problem: Problem, code: str) -> Grade:
        """The base tests, then the plus tests, up to the first failure."""
        visible = problem.visible
        base = self._cache.recent_verdict(_key(self._how, visible.digest, "check", code))
        base = base or await self._against(visible, "base", code)
        if not base.passed or problem.plus_inputs == "[]":
            return Grade(base.passed, base.passed, base.kind, base.reason)
        plus = await self._against(problem, "plus", code)
        return Grade(True, plus.passed, plus.kind, plus.reason)

    async def check(self, problem: Problem, code: str) -> Verdict:
        """All the base tests, and never the plus tests. The score is the fraction that pass."""
        return await self._against(problem.visible, "check", code)

    async def check_cases(
        self,
        code: str,
        entry_point: str,
        cases: Sequence[tuple[Sequence[Any], Any]],
        atol: float = 0.0,
    ) -> Verdict:
        """Each case is a call's arguments and what it should return, both plain data."""
        suite = await asyncio.to_thread(_suite_of_cases, entry_point, cases, atol)

        async def whole_expected(index: int, room: int) -> bytes:
            return await asyncio.to_thread(value_record, cases[index][1], room, sys.maxsize)

        async def tests() -> Tests:
            return Tests(suite, whole_expected)

        records = (b"%d:%b" % (len(part), part) for part in (*suite.inputs, *suite.expected))
        name = _key(entry_point, repr(atol), hashlib.sha256(b"".join(records)).hexdigest())
        return await self._verdict(name, "cases", code, tests)

    async def run_script(self, code: str, script: str = "") -> Verdict:
        """Load the program, then run `script` among its names. It passes if nothing is raised.

        The script shares the program's process, so a hostile program can read or fool it.
        """

        async def tests() -> Tests:
            return Tests(_SCRIPT_SUITE, script=script or "pass")

        return await self._verdict(script, "script", code, tests)

    def _against(self, problem: Problem, stage: str, code: str) -> Awaitable[Verdict]:
        inputs = problem.plus_inputs if stage == "plus" else problem.base_inputs

        async def compute() -> Cases:
            job = reference_job(problem, self._settings)
            return await compute_cases(self._sandbox, problem, job, inputs)

        async def tests() -> Tests:
            key = _key(self._where, problem.digest, str(stage == "plus"))
            suite = await self._cache.suite(key, compute)
            return Tests(suite, functools.partial(self._whole_expected, problem, suite))

        return self._verdict(problem.digest, stage, code, tests)

    async def _verdict(
        self, name: str, stage: str, code: str, tests: Callable[[], Awaitable[Tests]]
    ) -> Verdict:
        if not code or code.isspace():
            return _NO_CODE

        async def compute() -> Verdict:
            keep_going = stage not in ("base", "plus")
            ready = await tests()
            trial = Trial(self._sandbox, self._settings, ready, code, keep_going)
            if sum(ready.cases.seconds.values()) < _SLOW_SUITE_SECONDS:
                return await trial.verdict()
            return await self._once_a_tree(_key(self._how, name, stage), code, trial)

        return await self._cache.verdict(_key(self._how, name, stage, code), compute)

    async def _once_a_tree(self, tests_key: str, code: str, trial: Trial) -> Verdict:
        """Programs that differ only in comments, quotes and layout share a slow verdict."""
        tree = await asyncio.to_thread(_syntax_tree, code, self._sandbox.python)
        ours = False

        async def compute() -> Verdict:
            nonlocal ours
            ours = True
            return await trial.verdict()

        if tree is not None:
            verdict = await self._cache.verdict(_key(tests_key, tree), compute, counted=False)
            # The other kinds quote a line of the program that ran.
            if ours or verdict.kind in ("passed", "wrong_answer", "timeout"):
                return verdict
        return await trial.verdict()

    async def _whole_expected(self, problem: Problem, suite: Cases, index: int, room: int) -> bytes:
        job = whole_value_job(reference_job(problem, self._settings), suite.inputs[index], room)
        records, _ = await collect(self._sandbox, job)
        if len(records) < 2 or is_fault(records[1]):
            raise SandboxError(f"The reference solution of {problem.task_id} ran once, not twice.")
        return records[1]


def _suite_of_cases(
    entry_point: str, cases: Sequence[tuple[Sequence[Any], Any]], atol: float
) -> Cases:
    inputs = []
    for number, (arguments, _) in enumerate(cases, 1):
        try:
            inputs.append(pack_arguments(arguments))
            # Packing would turn a numpy value, or any other buffer, into bytes.
            plain = is_plain(tuple(arguments), sys.maxsize)
        except (ValueError, TooDeep):
            plain = False
        if not plain:
            raise InputError(
                f"The arguments of case {number} are not plain data. Use Python's own numbers, "
                "strings, bytes, lists, tuples, dicts and sets."
            )
    expected = [value_record(value, NOTE_BYTES, sys.maxsize) for _, value in cases]
    try:
        return Cases.of(entry_point, inputs, expected, atol)
    except Incomparable as error:
        raise InputError(f"What case {error.index + 1} expects is not plain data.") from None


def _syntax_tree(code: str, python: str) -> str | None:
    same_grammar = python.split(".")[:2] == list(map(str, sys.version_info[:2]))
    tree = parse(code) if same_grammar and len(code) < _LONGEST_PARSED else None
    try:
        return None if tree is None else ast.dump(tree)
    except (RecursionError, ValueError):
        return None


def _key(*parts: str) -> str:
    text = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:40]


@functools.cache
def _own_source() -> str:
    """A change to the rules, the limits or the wording must not be answered from the cache."""
    paths = [path for path in files("evalmill.grading").iterdir() if path.name.endswith(".py")]
    paths += [files("evalmill_sandbox") / name for name in ("job.py", "reading.py")]
    paths.append(files("evalmill.benchmarks") / "inputs.py")
    return _key(*sorted(path.read_text("utf-8") for path in paths))
