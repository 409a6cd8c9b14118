"""Running a script on inputs: what it prints, and a digest that equal outputs share."""

from functools import partial
from typing import Any

from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.languages.built import BuiltLanguage
from evalmill.testkinds import building
from evalmill.testkinds.building import Executable
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import Tier, inputs_of
from evalmill.testkinds.running import Runs
from evalmill.testkinds.stdio.outputs import digest
from evalmill.testkinds.stdio.trial import LEAST_OUTPUT, comparison, script_job
from evalmill_sandbox.job import pack_arguments
from evalmill_sandbox.reading import Fault, Outcome


def pack_input(value: Any, number: int) -> bytes:
    if not isinstance(value, str):
        raise InputError(
            f"Input {number} is a {type(value).__name__}. This problem's program is a script, so "
            "give its standard input as a string."
        )
    return pack_arguments([value.encode("utf-8", "surrogatepass")])


async def execute(
    given: GradingContext, tests: Tier, code: str, inputs: list[bytes] | None, trace: bool
) -> list[Execution]:
    if inputs is None:
        inputs = [pack_arguments([text]) for text in await inputs_of(given, tests)]
    built = None
    if isinstance(language := given.language, BuiltLanguage):
        program = building.program_of(given, code)
        if not isinstance(
            result := await building.executable_of(given, language, program), Executable
        ):
            await building.vouch_for_toolchain(given, language)
            return [Execution(error=result.reason)] * len(inputs)
        built, trace = result, False
    job = script_job(given, code, True, inputs, LEAST_OUTPUT, built)
    return await Runs(given, job, "The program", partial(_read, given)).executions(trace)


def _read(given: GradingContext, outcome: Outcome) -> tuple[None, str] | Fault:
    rule, tolerance = comparison(given)
    answer = digest(rule, outcome.output, tolerance)
    # A thread's exception leaves the exit status at 0, and its program may pass all the same.
    return outcome.error if outcome.error and not answer else (None, answer)
