"""Suites: a program passes when all of some test code ran to its end, and passed."""

import json
import re
from dataclasses import replace

from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.languages.built import BuiltLanguage
from evalmill.testkinds import feedback
from evalmill.testkinds.calls.inputs import call_each, pack_input
from evalmill.testkinds.feedback import Failure
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import Tier, limits
from evalmill.testkinds.suite.completions import find_built
from evalmill.testkinds.suite.programs import judge_program
from evalmill.verdict import Verdict
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.reading import Fault, Value, read_record

__all__ = ["execute", "find_code", "judge", "load", "pack_input", "prepare"]

_FRAMEWORKS = {
    "asserts": ("unittest",),
    "unittest": ("unittest", "unittest.mock"),
    "pytest": ("unittest", "unittest.mock", "pytest", "_pytest.config"),
}
_RESULT_BYTES = 16 << 10
# Libraries are imported on this clock, and that is not what a short limit is meant for.
_LOAD_SECONDS = 10.0


def find_code(given: GradingContext, reply: str, continues: bool) -> str:
    if isinstance(given.language, BuiltLanguage):
        return find_built(given, reply, continues)
    prompt, name = given.problem.prompt, given.problem.entry_point
    if given.options.get("prose"):
        prompt, continues = "", False
    if given.settings.as_is:
        return prompt + reply if continues else reply
    if not name:
        return given.language.find_program(prompt + reply if continues else reply)
    code = given.language.find_function(reply, prompt, name, continues, given.settings)
    return given.language.add_names(code, reply, given.options.get("needs", ()))


async def prepare(given: GradingContext, plus: bool) -> Tier:
    return Tier.of(given, plus)


def load(data: bytes) -> Tier:
    return Tier(data.decode())


async def judge(given: GradingContext, tests: Tier, code: str, keep_going: bool) -> Verdict:
    ((style, script),) = json.loads(tests.text)
    if isinstance(given.language, BuiltLanguage):
        return await judge_program(given, given.language, script, code)
    job = _job(given, style, script, code, keep_going)
    records: list[bytes] = []

    async def keep(more: list[bytes]) -> bool:
        records.extend(more)
        return True

    ending = await given.run(job, keep)
    subject = feedback.RUNNING if records else feedback.LOADING
    result = read_record(records[-1][:_RESULT_BYTES]) if records else None
    score = 0.0
    if isinstance(result, Fault):
        if result.what == "broken_tests" and len(records) == 1:
            raise InputError(
                f"The tests of {given.problem.task_id} cannot run in their environment (line "
                f"{result.script_line}: {result.message}). Fix them, or name the packages that "
                'they need in "requirements".'
            )
        subject = feedback.RUNNING if len(records) == 2 else feedback.LOADING
        failure = feedback.faulted(subject, result, job.entry_point, code, script)
    elif len(records) < 2:
        failure = feedback.ended(subject, ending, job.memory_mb)
    else:
        match result:
            case Value((int(passed), int(total), None)) if passed == total > 0:
                return Verdict(True)
            case Value((int(passed), int(total), (str(name), bytes(record), list(sides)))):
                failure, score = _failed(job, name, record, sides), passed / max(total, 1)
            case Value((0, 0, None)):
                failure = Failure("wrong_answer", "No test ran to its end")
            case _:
                failure = feedback.faulted(subject, Fault("garbled"), "", code)
    return Verdict(False, failure.kind, failure.reason, min(max(score, 0.0), 1.0))


async def execute(
    given: GradingContext, tests: Tier, code: str, inputs: list[bytes] | None, trace: bool
) -> list[Execution]:
    """Test code has no inputs of its own, but the function that it tests can be called."""
    if not inputs:
        return []
    if isinstance(given.language, BuiltLanguage):
        return [Execution(error="Only a function in Python can be called on inputs")] * len(inputs)
    if not (name := given.problem.entry_point):
        return [Execution(error="This problem names no function to call")] * len(inputs)
    seconds = limits(given, len(inputs))
    seconds["load_seconds"] = max(seconds["load_seconds"], _LOAD_SECONDS)
    job = given.job(code, True, entry_point=name, inputs=inputs, tree=True, **seconds)
    return await call_each(given, job, trace)


def _job(given: GradingContext, style: str, script: str, code: str, keep_going: bool) -> Job:
    options, preload = given.options, _FRAMEWORKS[style]
    # All or none, so that what a program finds loaded depends on no other program.
    heavy = options.get("heavy", ())
    if heavy and re.search(
        rf"\b(?:{'|'.join(_packages(heavy))})\b", code + script + options.get("prelude", "")
    ):
        preload += tuple(heavy)
    elif "numpy" in script:
        preload += ("numpy.testing",)
    seconds = max(
        options.get("seconds", given.settings.task_seconds), given.settings.min_test_seconds
    )
    known = ("module", "classes", "keeps", "one_file")
    return given.job(
        code,
        keep_going,
        entry_point=given.problem.entry_point,
        script=script,
        driver="suite",
        tree=True,
        preload=preload,
        options={"style": style} | {name: options[name] for name in known if name in options},
        inputs=[pack_arguments([])],
        whole_bytes=_RESULT_BYTES,
        spare_bytes=_RESULT_BYTES,
        load_seconds=max(seconds, _LOAD_SECONDS),
        call_seconds=seconds,
        total_seconds=max(seconds, _LOAD_SECONDS) + 1,
    )


def _packages(modules: list[str]) -> list[str]:
    return [re.escape(module.partition(".")[0]) for module in modules]


def _failed(job: Job, name: str, record: bytes, sides: list[object]) -> Failure:
    fault = read_record(record)
    if not isinstance(fault, Fault):
        fault = Fault("garbled")
    subject = f"The test {name}" if name else "A test"
    failure = feedback.faulted(subject, fault, job.entry_point, job.source, job.script)
    reason = failure.reason
    if len(sides) == 2:
        reason += feedback.printable(f"\n  left side: {sides[0]}\n  right side: {sides[1]}")
    # What pytest.raises and pytest.fail raise.
    failed = fault.message.startswith(("Failed", "AssertionError")) and not fault.line
    return replace(failure, kind="wrong_answer" if failed else failure.kind, reason=reason)
