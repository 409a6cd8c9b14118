"""A problem's own checker. It sees the answer, so it runs where references do."""

from evalmill.benchmarks.tiers import Test
from evalmill.errors import InputError
from evalmill.testkinds import feedback
from evalmill.testkinds.kind import GradingContext, collect
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.reading import Fault, Value, read_record

_SECONDS = 60.0


async def accepts(given: GradingContext, test: Test, actual: bytes) -> bool:
    """A checker may well raise on nonsense. It is at fault only if it does on the answer too."""
    answer = await _ask(given, test, actual)
    if isinstance(answer, bool):
        return answer
    if (own := await _ask(given, test, test[1])) is True:
        return False
    raise InputError(
        f"The checker of {given.problem.task_id} fails on the expected output, so nothing can be "
        f"graded by it. Fix it: check(input, expected, output) returns True or False.\n"
        f"{own or 'It returned False'}"
    )


async def _ask(given: GradingContext, test: Test, actual: bytes) -> bool | str:
    """Its answer, or why there is none."""
    source = given.options["checker"]
    texts = [part.decode(errors="replace") for part in (*test, actual)]
    job = Job(
        source,
        "check",
        inputs=[pack_arguments(texts)],
        role="reference",
        load_seconds=_SECONDS,
        call_seconds=_SECONDS,
        total_seconds=3 * _SECONDS,
    )
    records, ending = await collect(given.run, job, given.settings)
    result = read_record(records[-1]) if records else None
    if isinstance(result, Fault):
        return feedback.faulted("It", result, "check", source).reason
    if len(records) < 2:
        return feedback.ended("It", ending, job.memory_mb).reason
    if isinstance(result, Value) and type(result.data) is bool:
        return result.data
    return "It returned something else"
