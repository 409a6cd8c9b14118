"""What a problem's reference solution returns. It is untrusted too, and runs in a sandbox."""

import asyncio
from dataclasses import replace

from evalmill.benchmarks.inputs import decode_inputs
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill.testkinds.calls import feedback
from evalmill.testkinds.calls.cases import Cases, Incomparable
from evalmill_sandbox import Sandbox
from evalmill_sandbox.errors import SandboxLost
from evalmill_sandbox.job import Ending, Job, pack_arguments
from evalmill_sandbox.reading import Fault, is_fault, read_record, split_seconds

_MAX_VALUE_BYTES = 4 << 30
# A call quicker than this never earns a longer limit.
_NOTABLE_SECONDS = 0.001
_TRIES = 3


def reference_job(problem: Problem, settings: GradingSettings) -> Job:
    """With limits no tighter than the defaults, so its outputs do not depend on a sweep's."""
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


async def compute_cases(sandbox: Sandbox, problem: Problem, job: Job, inputs: str) -> Cases:
    packed = await asyncio.to_thread(lambda: list(map(pack_arguments, decode_inputs(inputs))))
    records, ending = await collect(sandbox, replace(job, inputs=packed, timed=True))
    return await asyncio.to_thread(_cases, problem, packed, records, ending)


async def collect(sandbox: Sandbox, job: Job) -> tuple[list[bytes], Ending]:
    """All of a job's records. A job that was killed from outside is run again."""
    records: list[bytes] = []

    async def keep(more: list[bytes]) -> bool:
        records.extend(more)
        return True

    for _ in range(_TRIES - 1):
        try:
            ending = await sandbox.run(job, keep)
            if not ending.killed:
                return records, ending
        except SandboxLost:
            job = replace(job, fresh=True)
        records.clear()
    return records, await sandbox.run(job, keep)


def _cases(problem: Problem, inputs: list[bytes], records: list[bytes], ending: Ending) -> Cases:
    def subject(index: int) -> str:
        if index < 0:
            return feedback.LOADING
        arguments = Cases(problem.entry_point, inputs, []).arguments(index)
        return feedback.call_text(problem.entry_point, arguments)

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
