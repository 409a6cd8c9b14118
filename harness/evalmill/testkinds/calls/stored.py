"""Calls whose answers came with the benchmark. A test is its arguments and its answer, as JSON."""

import asyncio
import sys
from dataclasses import replace

from evalmill.benchmarks.inputs import decode_value
from evalmill.benchmarks.tiers import Test, as_text
from evalmill.errors import InputError
from evalmill.testkinds.calls.cases import Cases, Incomparable
from evalmill.testkinds.calls.trial import Trial
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import limits
from evalmill.verdict import Verdict
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.runner.records import value_record
from evalmill_sandbox.runner.wire import NOTE_BYTES

_QUICK_BYTES = 16 << 10


async def judge_stored(
    given: GradingContext, code: str, keep_going: bool, tests: list[Test]
) -> Verdict:
    if sum(len(arguments) + len(answer) for arguments, answer in tests) < _QUICK_BYTES:
        cases = _cases(given, tests)
    else:
        cases = await asyncio.to_thread(_cases, given, tests)

    async def whole_expected(index: int, room: int) -> bytes:
        return await asyncio.to_thread(_record, tests[index][1], room)

    def adjust(usual: Job) -> Job:
        return stored_job(given, code, keep_going, cases.inputs, usual.max_value_bytes)

    trial = Trial(given.run, given.settings, cases, code, keep_going, whole_expected, adjust=adjust)
    return await trial.verdict()


def stored_job(
    given: GradingContext, code: str, keep_going: bool, inputs: list[bytes], value_bytes: int
) -> Job:
    options = {name: given.options.get(name) for name in ("lists", "one_file")}
    return given.job(
        code,
        keep_going,
        entry_point=given.problem.entry_point,
        inputs=inputs,
        max_value_bytes=value_bytes,
        options={**options, "method": True},
        **limits(given, len(inputs)),
    )


def packed_arguments(given: GradingContext, texts: list[bytes]) -> list[bytes]:
    try:
        return [pack_arguments(decode_value(as_text(text))) for text in texts]
    except (ValueError, RecursionError) as error:
        raise _unreadable(given, error) from None


def _unreadable(given: GradingContext, error: Exception) -> InputError:
    return InputError(f"A test of {given.problem.task_id} cannot be read ({error}). Fix it.")


def _cases(given: GradingContext, tests: list[Test]) -> Cases:
    problem, inputs = given.problem, packed_arguments(given, [arguments for arguments, _ in tests])
    try:
        expected = [_record(answer, NOTE_BYTES) for _, answer in tests]
        cases = Cases.of(problem.entry_point, inputs, expected, problem.atol, problem.rule)
    except (ValueError, RecursionError, Incomparable) as error:
        raise _unreadable(given, error) from None
    # Floats are exact unless the problem or the rules give a tolerance.
    return replace(cases, first_float=None, fair=given.fair)


def _record(answer: bytes, room: int) -> bytes:
    return value_record(decode_value(as_text(answer)), room, sys.maxsize)
