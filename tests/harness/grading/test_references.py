"""The published reference solutions pass their own tests."""

import asyncio
import os

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

# Each takes a second or more, and together over a minute. EVALMILL_TEST_HEAVY=1 puts them in.
HEAVY = {
    *(f"HumanEval/{n}" for n in (15, 36, 59, 94, 130, 139)),
    *(f"Mbpp/{n}" for n in (84, 123, 255, 271, 300, 389, 392, 583, 589, 592, 599, 603, 630)),
}


@pytest.mark.parametrize(("name", "count"), [("humaneval+", 164), ("mbpp+", 378)])
async def test_every_reference_solution_passes(sandbox, datasets, name, count):
    problems, grader = load_benchmark(name).problems, Grader(sandbox)
    assert len(problems) == count

    def grade(problem):
        only_base = problem.task_id in HEAVY and not os.environ.get("EVALMILL_TEST_HEAVY")
        return grader.grade(problem.visible if only_base else problem, problem.reference)

    grades = await asyncio.gather(*map(grade, problems))
    assert {p.task_id: g for p, g in zip(problems, grades, strict=True) if not g.plus} == {}
