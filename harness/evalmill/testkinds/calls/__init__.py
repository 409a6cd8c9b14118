"""Calls: a function passes when it returns what the reference solution does."""

from functools import partial

from evalmill.testkinds.calls.cases import Cases, load
from evalmill.testkinds.calls.references import prepare, whole_expected
from evalmill.testkinds.calls.trial import Trial
from evalmill.testkinds.kind import GradingContext
from evalmill.verdict import Verdict

__all__ = ["find_code", "judge", "load", "prepare"]


def find_code(given: GradingContext, reply: str, continues: bool) -> str:
    prompt, name = given.problem.prompt, given.problem.entry_point
    return given.language.find_function(reply, prompt, name, continues, given.settings)


async def judge(given: GradingContext, tests: Cases, code: str, keep_going: bool) -> Verdict:
    whole = partial(whole_expected, given, tests)
    return await Trial(given.run, given.settings, tests, code, keep_going, whole).verdict()
