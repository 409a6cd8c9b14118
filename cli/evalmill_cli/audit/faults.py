"""Trying a problem's tests on its reference solution and on a program that does nothing."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Literal

from evalmill.benchmarks import Problem
from evalmill.benchmarks.store import MissingTests
from evalmill.errors import InputError
from evalmill.grading import Grader
from evalmill.verdict import Grade

_UNUSABLE = "unusable"


@dataclass(frozen=True)
class Fault:
    task_id: str
    fault: Literal["fails", "flakes", "passes_empty"]
    reason: str


async def faults_of(grader: Grader, problem: Problem) -> list[Fault]:
    faults = await _of_reference(grader, problem) if problem.reference else []
    if problem.options.get("reference_vouches"):
        # Grading would run the reference a third time.
        problem = replace(problem, options={**problem.options, "reference_vouches": False})
    empty = await _tried(grader.grade(problem, problem.placeholder))
    if empty.plus:
        reason = "A program that does nothing passes every test"
        faults.append(Fault(problem.task_id, "passes_empty", reason))
    elif empty.kind == _UNUSABLE and not faults:
        faults.append(Fault(problem.task_id, "fails", empty.reason))
    return faults


async def _of_reference(grader: Grader, problem: Problem) -> list[Fault]:
    grades = [await _tried(grader.try_reference(problem)) for _ in range(2)]
    if not (failures := [grade for grade in grades if not grade.plus]):
        return []
    first = failures[0]
    makes_the_answers = problem.kind == "calls" and not problem.options.get("answers")
    if makes_the_answers and first.kind == "wrong_answer":
        reason = f"It returns other values than the first time: {first.reason}"
        return [Fault(problem.task_id, "flakes", reason)]
    if len(failures) < len(grades):
        return [Fault(problem.task_id, "flakes", f"It passed only once: {first.reason}")]
    return [Fault(problem.task_id, "fails", first.reason)]


async def _tried(grading: Awaitable[Grade]) -> Grade:
    """What would stop a sweep, as a fault of the problem itself, is a finding here."""
    try:
        return await grading
    except MissingTests:
        raise
    except InputError as error:
        return Grade(False, False, _UNUSABLE, str(error))
