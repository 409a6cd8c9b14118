"""Calls: a function passes when it returns what the reference solution does."""

from evalmill.benchmarks.problem import Problem
from evalmill.languages import Language
from evalmill.settings import GradingSettings
from evalmill.testkinds.calls.cases import Cases, load
from evalmill.testkinds.calls.references import prepare, whole_expected
from evalmill.testkinds.calls.trial import Trial
from evalmill.testkinds.kind import RunJob
from evalmill.verdict import Verdict

__all__ = ["find_code", "judge", "load", "prepare"]


def find_code(
    language: Language, problem: Problem, reply: str, continues: bool, settings: GradingSettings
) -> str:
    prompt, name = problem.prompt, problem.entry_point
    return language.find_function(
        reply, prompt=prompt, entry_point=name, continues=continues, settings=settings
    )


async def judge(
    run: RunJob,
    settings: GradingSettings,
    problem: Problem,
    tests: Cases,
    code: str,
    keep_going: bool,
) -> Verdict:
    async def whole(index: int, room: int) -> bytes:
        return await whole_expected(run, settings, problem, tests.inputs[index], room)

    return await Trial(run, settings, tests, code, keep_going, whole).verdict()
