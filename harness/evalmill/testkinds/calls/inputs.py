"""Calling a function on inputs: each one's value, and a digest that equal answers share."""

import asyncio
import contextlib
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.testkinds.calls.answers import members
from evalmill.testkinds.calls.cases import Cases, plain_arguments
from evalmill.testkinds.calls.stored import packed_arguments, stored_job
from evalmill.testkinds.calls.trial import usual_job
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import Tier, inputs_of
from evalmill.testkinds.running import OUTPUT_CHARACTERS, Runs, rounded
from evalmill_sandbox.job import Job
from evalmill_sandbox.reading import Fault, LargeValue, Outcome, read_record
from evalmill_sandbox.runner.digest import Digest
from evalmill_sandbox.runner.plain import TooDeep, is_opaque
from evalmill_sandbox.runner.wire import NOTE_BYTES

_OUTPUT_BYTES = 4 * OUTPUT_CHARACTERS
_RECORD_BYTES = _OUTPUT_BYTES + NOTE_BYTES + 32
_VALUE_BYTES = 4 << 20
_PACKED_A_SECOND = 2e6


def pack_input(value: Any, number: int) -> bytes:
    if not isinstance(value, tuple | list):
        raise InputError(
            f"Input {number} is a {type(value).__name__}. This problem's program is a function, so "
            "give a tuple of its arguments, such as (3,)."
        )
    return plain_arguments(value, f"input {number}")


async def execute(
    given: GradingContext, tests: Cases | Tier, code: str, inputs: list[bytes] | None, trace: bool
) -> list[Execution]:
    if isinstance(tests, Cases):
        job = _job(given, tests, code, tests.inputs if inputs is None else inputs)
        return await call_each(given, job, trace)
    if inputs is None:
        texts = await inputs_of(given, tests)
        inputs = await asyncio.to_thread(packed_arguments, given, texts)
    return await call_each(given, stored_job(given, code, True, inputs, _VALUE_BYTES), trace)


async def call_each(given: GradingContext, job: Job, trace: bool) -> list[Execution]:
    job = replace(
        job,
        driver="printing_calls",
        options={**job.options, "most_output": _OUTPUT_BYTES},
        whole_bytes=_RECORD_BYTES,
        spare_bytes=_RECORD_BYTES * len(job.inputs),
    )
    return await Runs(given, job, "The call", partial(_read, given.problem.rule)).executions(trace)


def _job(given: GradingContext, tests: Cases, code: str, inputs: list[bytes]) -> Job:
    """A base test's input has that test's limit, and time to digest as large a value as any."""
    job, packing = (
        usual_job(given.settings, tests, code, "", True),
        tests.largest / _PACKED_A_SECOND,
    )
    slow = {tests.inputs[index]: limit + packing for index, limit in job.slow_calls.items()}
    return replace(
        job,
        inputs=inputs,
        call_seconds=job.call_seconds + packing,
        slow_calls={index: slow[each] for index, each in enumerate(inputs) if each in slow},
    )


def _read(rule: str, outcome: Outcome) -> tuple[Any, str] | Fault:
    result = read_record(outcome.note)
    if isinstance(result, Fault):
        return result
    value = ... if isinstance(result, LargeValue) else result.data
    if value is None:
        return None, ""
    if rule == "not_none":
        return value, _answer(value is not False)
    if isinstance(result, LargeValue):
        return value, "" if result.opaque else result.hash.hex()
    if rule == "same_set":
        with contextlib.suppress(TypeError, IndexError):
            return value, _answer(members(value))
    return value, _answer(value)


def _answer(value: Any) -> str:
    try:
        return "" if is_opaque(value) else Digest(_rounded(value), sys.maxsize).hash.hex()
    except TooDeep:
        return ""


def _rounded(value: Any) -> Any:
    if type(value) is float:
        return rounded(value)
    if type(value) in (list, tuple):
        return type(value)(map(_rounded, value))
    return {key: _rounded(item) for key, item in value.items()} if type(value) is dict else value
