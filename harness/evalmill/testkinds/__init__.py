"""Test kinds. Each is a folder with the functions of `TestKind`, listed in `TEST_KINDS`."""

from collections.abc import Sequence
from typing import Any

from evalmill.benchmarks import tiers
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.languages import Language, installed_languages, known_name, language_named
from evalmill.testkinds import calls, stdio, suite
from evalmill.testkinds.kind import TestKind

TEST_KINDS: dict[str, TestKind[Any]] = {"calls": calls, "stdio": stdio, "suite": suite}


def kind_and_language(problem: Problem) -> tuple[TestKind[Any], Language]:
    if problem.kind not in TEST_KINDS or known_name(problem.language) != problem.language:
        raise InputError(
            f"{problem.task_id} is tested by {problem.kind!r} in {problem.language!r}, and this "
            f"evalmill knows {', '.join(TEST_KINDS)} in {', '.join(installed_languages())}. "
            "Upgrade it, or install the language's package."
        )
    return TEST_KINDS[problem.kind], language_named(problem.language)


def count_tests(problem: Problem) -> tuple[int, int]:
    """How many base and plus tests it has. A suite counts as one."""
    return tiers.count(problem.base_inputs), tiers.count(problem.plus_inputs)


def packed_inputs(problem: Problem, inputs: Sequence[Any]) -> list[bytes]:
    """A user's own, as a job takes them. Raises `InputError` if they do not suit the problem."""
    if isinstance(inputs, str | bytes):
        raise InputError("`inputs` is a list of inputs. Put a single one in a list.")
    kind, _ = kind_and_language(problem)
    return [kind.pack_input(each, number) for number, each in enumerate(inputs, 1)]
