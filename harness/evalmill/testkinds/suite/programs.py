"""A suite in a built language: the program and its tests are one executable, which is run once."""

from evalmill.errors import InputError
from evalmill.languages.built import BuiltLanguage, NoTests, Program
from evalmill.testkinds import building, complaints, feedback
from evalmill.testkinds.building import Executable
from evalmill.testkinds.feedback import Failure
from evalmill.testkinds.kind import GradingContext, collect
from evalmill.verdict import Verdict
from evalmill_sandbox.job import pack_arguments
from evalmill_sandbox.reading import Outcome, read_outcome, read_record

_MOST_OUTPUT, _END_BYTES = 64 << 20, 8 << 10


async def judge_program(
    given: GradingContext, language: BuiltLanguage, tests: str, code: str
) -> Verdict:
    program = building.program_of(given, code, tests)
    try:
        built = await building.executable_of(given, language, program)
    except NoTests as lack:
        raise InputError(
            f"The tests of {given.problem.task_id} cannot run, since they lack {lack}. Fix them."
        ) from None
    failure = await _run(given, built, program) if isinstance(built, Executable) else built
    verdict = Verdict(False, failure.kind, failure.reason) if failure else Verdict(True)
    return await building.confirmed(given, language, program, verdict)


async def _run(given: GradingContext, built: Executable, program: Program) -> Failure | None:
    settings = given.settings
    seconds = max(given.options.get("seconds", settings.task_seconds), settings.min_test_seconds)
    limits = {"call_seconds": seconds, "total_seconds": seconds + 30, "load_seconds": 30}
    job = built.job(
        given, False, _MOST_OUTPUT, _END_BYTES, inputs=[pack_arguments([b""])], **limits
    )
    records, ending = await collect(given.run, job, may_be_lost=True)
    if len(records) < 2:
        return feedback.ended(feedback.RUNNING, ending, job.memory_mb)
    if not isinstance(outcome := read_outcome(records[1]), Outcome):
        if outcome.what == "too_large":
            return Failure("wrong_answer", "The program printed far too much")
        return feedback.faulted(feedback.RUNNING, outcome, "", "")
    if outcome.status:
        return complaints.of_run(built.language, feedback.RUNNING, outcome, True)
    if program.mark.encode() not in outcome.output:
        return Failure("runtime_error", "The program exited before the tests had ended")
    printed = outcome.output.replace(f"{program.mark}\n".encode(), b"")
    if given.options.get("silent") and (printed or getattr(read_record(outcome.note), "data", b"")):
        return Failure("wrong_answer", "The program printed something, which its tests forbid")
    return None
