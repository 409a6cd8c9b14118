"""Test kinds. Each is a folder with the functions of `TestKind`, listed in `TEST_KINDS`."""

from typing import Any

from evalmill.benchmarks import tiers
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.languages import LANGUAGES, Language
from evalmill.testkinds import calls, stdio, suite
from evalmill.testkinds.kind import TestKind

TEST_KINDS: dict[str, TestKind[Any]] = {"calls": calls, "stdio": stdio, "suite": suite}


def kind_and_language(problem: Problem) -> tuple[TestKind[Any], Language]:
    if problem.kind not in TEST_KINDS or problem.language not in LANGUAGES:
        raise InputError(
            f"{problem.task_id} is tested by {problem.kind!r} in {problem.language!r}, and this "
            f"evalmill knows {', '.join(TEST_KINDS)} in {', '.join(LANGUAGES)}. Upgrade it."
        )
    return TEST_KINDS[problem.kind], LANGUAGES[problem.language]


def count_tests(problem: Problem) -> tuple[int, int]:
    """How many base and plus tests it has. A suite counts as one."""
    return tiers.count(problem.base_inputs), tiers.count(problem.plus_inputs)
