"""Calls: a function passes when it returns what the reference does, or the stored answers."""

import re
from functools import partial

from evalmill.testkinds.calls import references
from evalmill.testkinds.calls.cases import Cases, load
from evalmill.testkinds.calls.inputs import execute, pack_input
from evalmill.testkinds.calls.stored import judge_stored
from evalmill.testkinds.calls.trial import Trial
from evalmill.testkinds.finding import find_whole
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.pieces import Tier, judge_pieces
from evalmill.verdict import Verdict

__all__ = ["execute", "find_code", "judge", "load", "pack_input", "prepare"]

_OWNER = re.compile(r"^[ \t]*+class Solution ?[:(]", re.MULTILINE)


def find_code(given: GradingContext, reply: str, continues: bool) -> str:
    prompt, name = given.problem.prompt, given.problem.entry_point
    if given.options.get("last_fences"):
        return find_whole(given, reply, continues)
    if given.options.get("prose"):
        prompt, continues = "", False
    if given.options.get("answers") and _OWNER.search(prompt + reply if continues else reply):
        name = "Solution"
    return given.language.find_function(reply, prompt, name, continues, given.settings)


async def prepare(given: GradingContext, plus: bool) -> Cases | Tier:
    if given.options.get("answers"):
        return Tier.of(given, plus)
    return await references.prepare(given, plus)


async def judge(given: GradingContext, tests: Cases | Tier, code: str, keep_going: bool) -> Verdict:
    if isinstance(tests, Tier):
        each = partial(judge_stored, given, code, keep_going)
        return await judge_pieces(given, tests, keep_going, each)
    whole = partial(references.whole_expected, given, tests)
    return await Trial(given.run, given.settings, tests, code, keep_going, whole).verdict()
