"""Stdio: a program passes when it prints what is expected for each input, and exits with 0."""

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
    return await judge_pieces(
        given, tests, keep_going, lambda piece: Trial(given, piece, code, keep_going).verdict()
    )
