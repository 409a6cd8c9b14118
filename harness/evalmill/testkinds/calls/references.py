"""What a problem's reference solution returns. It is untrusted too, and runs in a sandbox."""

import asyncio
from dataclasses import replace
from functools import partial

from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill.testkinds import feedback
from evalmill.testkinds.calls import wording
from evalmill.testkinds.calls.cases import Cases, Incomparable
from evalmill.testkinds.calls.fair import sound_inputs
from evalmill.testkinds.kind import GradingContext, collect
from evalmill_sandbox import SandboxError
from evalmill_sandbox.job import Ending, Job, pack_arguments
from evalmill_sandbox.reading import Fault, is_fault, read_record, split_seconds

_MAX_VALUE_BYTES = 4 << 30
# A call quicker than this never earns a longer limit.
_NOTABLE_SECONDS = 0.001


def _reference_job(given: GradingContext) -> Job:
    """With limits no tighter than the defaults, so its outputs do not depend on a sweep's."""
    problem, settings = given.problem, given.settings
    seconds = max(settings.task_seconds, GradingSettings().task_seconds)
    return Job(
        problem.reference,
        problem.entry_point,
        role="reference",
        drain=problem.rule == "same_set",
        memory_mb=max(settings.memory_mb, Job.memory_mb),
        load_seconds=seconds,
        call_seconds=seconds,
        total_seconds=5 * seconds,
        max_value_bytes=_MAX_VALUE_BYTES,
    )


async def prepare(given: GradingContext, plus: bool) -> Cases:
    calls = partial(sound_inputs, given.problem, plus, given.fair)
    packed = await asyncio.to_thread(lambda: list(map(pack_arguments, calls())))
    job = replace(_reference_job(given), inputs=packed, timed=True)
    records, ending = await collect(given.run, job, given.settings)
    cases = await asyncio.to_thread(_cases, given.problem, packed, records, ending)
    return replace(cases, fair=given.fair)


async def whole_expected(given: GradingContext, cases: Cases, index: int, room: int) -> bytes:
    job = whole_value_job(_reference_job(given), cases.inputs[index], room)
    records, _ = await collect(given.run, job, given.settings)
    if len(records) < 2 or is_fault(records[1]):
        name = given.problem.task_id
        raise SandboxError(f"The reference solution of {name} ran once, not twice.")
    return records[1]


def _cases(problem: Problem, inputs: list[bytes], records: list[bytes], ending: Ending) -> Cases:
    def subject(index: int) -> str:
        if index < 0:
            return feedback.LOADING
        arguments = Cases(problem.entry_point, inputs, []).arguments(index)
        return wording.call_text(problem.entry_point, arguments)

    expected, seconds = [], {}
    for index, timed in enumerate(records, -1):
        took, record = split_seconds(timed)
        if is_fault(record) and isinstance(fault := read_record(record), Fault):
            failure = feedback.faulted(
                subject(index), fault, problem.entry_point, problem.reference
            )
            raise _broken(problem, failure.reason)
        if took > _NOTABLE_SECONDS:
            seconds[index] = took
        expected.append(record)
    if len(records) <= len(inputs):
        failure = feedback.ended(subject(len(records) - 1), ending, Job.memory_mb)
        raise _broken(problem, failure.reason)
    try:
        return Cases.of(
            problem.entry_point, inputs, expected[1:], problem.atol, problem.rule, seconds
        )
    except Incomparable as error:
        reason = f"{subject(error.index)} returned an object that is not plain data"
        raise _broken(problem, reason) from None


def _broken(problem: Problem, reason: str) -> InputError:
    return InputError(
        f"The reference solution of {problem.task_id} fails, so nothing can be graded against it. "
        f"Fix its canonical_solution or its inputs.\n{reason}"
    )


def whole_value_job(job: Job, arguments: bytes, room: int) -> Job:
    most = max(room, job.max_value_bytes)
    return replace(
        job, inputs=[arguments], whole_bytes=room, spare_bytes=room, max_value_bytes=most
    )
