import asyncio
from types import SimpleNamespace

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader
from evalmill.grading.batch import BatchItem, SlowFirst, grade_batch
from evalmill.grading.costs import Costs
from evalmill.grading.spool import NOTHING, Spool
from evalmill.settings import GradingSettings
from evalmill.verdict import Grade
from evalmill_sandbox import SandboxError

QUICK, SLOW = load_benchmark("starter").problems[:2]
AS_IS = ("python", GradingSettings(as_is=True))


@pytest.fixture(autouse=True)
def _no_costs_yet(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path))


def graders(grade):
    """Real ones, but for the step that needs a sandbox."""

    def grader(environment, settings):
        made = Grader(SimpleNamespace(fingerprint="", kind="", slots=2), settings)
        made.grade = grade
        return made

    return grader


def order_of(*problems):
    return SlowFirst([BatchItem(each, NOTHING, False, AS_IS) for each in problems], Costs())


@pytest.mark.parametrize(("quick", "slow"), [(QUICK, SLOW), (SLOW, QUICK)])
def test_each_problem_is_measured_once_and_then_the_slowest_goes_first(quick, slow):
    order = order_of(quick, quick, quick, slow, slow)
    assert {order.take().problem, order.take().problem} == {quick, slow}
    order.measured(quick, 0.01)
    order.measured(slow, 5)
    assert [job.problem for job in iter(order.take, None)] == [slow, quick, quick]


@pytest.mark.parametrize("slow", [QUICK, SLOW])
def test_a_slow_problem_is_remembered(slow):
    costs = Costs()
    costs.note(slow, 5)
    costs.save()
    assert order_of(QUICK, SLOW).take().problem == slow


async def test_a_broken_sandbox_stops_the_batch_and_grades_nothing():
    async def grade(problem, code):
        if problem == SLOW:
            raise SandboxError("gone")
        await asyncio.Event().wait()

    with Spool() as spool, pytest.raises(SandboxError, match="gone"):
        jobs = [BatchItem(each, spool.put("x"), False, AS_IS) for each in (QUICK, SLOW)]
        await grade_batch(jobs, spool, graders(grade), slots=1, on_graded=pytest.fail)
    assert [job.grade for job in jobs] == [None, None]


async def test_each_job_gets_the_grade_of_its_own_code():
    async def grade(problem, code):
        await asyncio.sleep(0)
        return Grade(False, False, "wrong_answer", code)

    replies = [f"    return {n}  # \ud800é\n" for n in range(20)]
    seen = []
    with Spool() as spool:
        jobs = [BatchItem(QUICK, spool.put(reply), True, AS_IS) for reply in replies]
        await grade_batch(jobs, spool, graders(grade), slots=2, on_graded=seen.append)
        for job, reply in zip(jobs, replies, strict=True):
            assert job.result.reason == spool.get(job.code) == QUICK.prompt + reply
    assert len(seen) == len(jobs)


def test_what_may_hang_goes_first_only_for_a_patient_lane():
    items = [BatchItem(each, NOTHING, False, AS_IS) for each in (QUICK, SLOW, SLOW)]
    order = SlowFirst(items, Costs(), lambda item: item.problem == SLOW)
    assert [order.take(patient).problem for patient in (True, False, False)] == [SLOW, QUICK, SLOW]
    assert order.take() is None
