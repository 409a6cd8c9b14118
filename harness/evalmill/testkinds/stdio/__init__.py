"""Stdio: a program passes when it prints what is expected for each input, and exits with 0."""

from collections.abc import Awaitable

from evalmill.languages.built import BuiltLanguage
from evalmill.testkinds import building
from evalmill.testkinds.building import Executable
from evalmill.testkinds.finding import find_whole as find_code
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import Tier, judge_pieces
from evalmill.testkinds.stdio.inputs import execute, pack_input
from evalmill.testkinds.stdio.trial import Trial
from evalmill.verdict import Verdict

__all__ = ["execute", "find_code", "judge", "load", "pack_input", "prepare"]


async def prepare(given: GradingContext, plus: bool) -> Tier:
    return Tier.of(given, plus)


def load(data: bytes) -> Tier:
    return Tier(data.decode())


async def judge(given: GradingContext, tests: Tier, code: str, keep_going: bool) -> Verdict:
    def judged(built: Executable | None) -> Awaitable[Verdict]:
        return judge_pieces(
            given,
            tests,
            keep_going,
            lambda piece: Trial(given, piece, code, keep_going, built).verdict(),
        )

    if not isinstance(language := given.language, BuiltLanguage):
        return await judged(None)
    program = building.program_of(given, code)
    if isinstance(built := await building.executable_of(given, language, program), Executable):
        verdict = await judged(built)
    else:
        verdict = Verdict(False, built.kind, built.reason)
    return await building.confirmed(given, language, program, verdict)
