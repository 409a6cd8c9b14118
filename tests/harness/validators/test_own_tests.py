"""The model's own tests, as a validator and as a selector."""

import math
from dataclasses import replace

import pytest
import pytest_asyncio

from evalmill import Context, InputError, Reply
from evalmill.assembly import declared
from evalmill.benchmarks import Problem
from evalmill.grading import Grader
from evalmill.problem_toolbox import toolbox_of
from evalmill.settings import GradingSettings, HarnessSettings
from evalmill.validators.own_tests import OwnTests
from tests.harness.grading.made_problems import DOUBLE, Watched
from tests.harness.testkinds.rows import problem_of
from tests.sandbox.boxes import opened

pytestmark = pytest.mark.asyncio(loop_scope="module")

RIGHT = "def f(x):\n    return 2 * x\n"
FOUR = "\n".join(f"assert f({x}) == {2 * x}" for x in range(4))
SUMS = Problem("S/0", "Add.", "", "", '[["1 2", "3"]]', '[["9 9", "18"]]', kind="stdio")
PAIRS = "Input: 1 1\nOutput: 2\n\nInput: 2 3\nOutput: 5.0\n\nInput: 7 5\nOutput: 12"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox():
    async with opened("local", slots=2) as sandbox:
        yield sandbox


def toolbox(sandbox, written, problem=DOUBLE):
    async def never(tests):
        raise AssertionError("The benchmark's tests were used.")

    grader = Grader(sandbox, GradingSettings(min_test_seconds=0.2, as_is=True))
    reply = Reply(written) if isinstance(written, str) else written
    made = toolbox_of(problem, grader, continues=False, note_use=never)
    return replace(made, ask_once=lambda *given: lambda: reply)


async def verdict(sandbox, written, code, problem=DOUBLE, **options):
    part = {"name": "own-tests", **options}
    return await toolbox(sandbox, written, problem).validator(part)(code)


async def test_each_test_counts_by_itself_in_one_job(sandbox):
    watched = Watched(sandbox)
    found = await verdict(watched, FOUR, "def f(x):\n    return 6 // (3 - x) if x else 0")
    assert (found.passed, found.kind, found.score) == (False, "wrong_answer", 0.25)
    assert found.reason == (
        "It fails 3 of 4 tests. The first:\nassert f(1) == 2\nThe left side was 3"
    )
    assert watched.count() == 1


@pytest.mark.parametrize(
    ("code", "kind", "score"),
    [
        (RIGHT, "passed", 1),
        ("def f(x):\n    return x and 2 + f(x - 1)", "passed", 1),
        ("def f(x):\n    return 0 // (x - 1) + 2 * x", "runtime_error", 0.75),
        ("def f(x):\n    raise ValueError('time limit')", "runtime_error", 0),
        ("def f(x):\n    while x == 1: pass\n    return 2 * x", "timeout", 0.75),
        ("def f(x):\n    x == 1 and __import__('os')._exit(0)\n    return 2 * x", "crash", 0.75),
        ("def f(x):\n    return [0] * 10**11", "memory", 0),
        ("def g(x):\n    return 2 * x", "missing_entry_point", 0),
        ("def f(x):\n    return (", "syntax_error", 0),
        ("", "no_code", 0),
    ],
)
async def test_a_failure_has_the_sandboxs_kind(sandbox, code, kind, score):
    found = await verdict(sandbox, FOUR, code)
    assert (found.kind, found.score) == (kind, score)


async def test_a_solution_beside_the_tests_does_not_stand_in_for_the_candidate(sandbox):
    assert not (await verdict(sandbox, f"{RIGHT}\n{FOUR}", "def f(x):\n    return x")).passed


async def test_any_assert_runs_and_floats_may_be_rounded(sandbox):
    written = (
        "assert f(1 / 3) == 0.6666667\nassert math.isclose(f(0.1), 0.2)\nx = [1]\n"
        "assert f(x) == x + x\nassert f((1,)) == [1, 1]\nassert not f(1)"
    )
    results = await OwnTests(toolbox(sandbox, written)).verdicts(RIGHT)
    assert [each.passed for each in results] == [True, True, True, False, False]


async def test_must_pass_forgives_a_wrong_test_and_count_bounds_them(sandbox):
    written = f"{FOUR}\nassert f(4) == 9"
    tries = ({}, {"must_pass": 0.8}, {"must_pass": 0.81}, {"count": 4})
    passed = [(await verdict(sandbox, written, RIGHT, **each)).passed for each in tries]
    assert passed == [False, True, False, True]


async def test_with_no_test_to_read_the_program_only_has_to_load(sandbox):
    assert (await verdict(sandbox, "I would rather not.", "def f(x): ...")).passed
    assert (await verdict(sandbox, "", "def f(x): ...\nf(y)")).kind == "runtime_error"


async def test_a_cut_off_line_and_reasoning_give_no_tests(sandbox):
    written = Reply("<think>\nassert f(1) == 0\n</think>assert f(1) == 2\nassert f(6) == 1")
    assert not (await verdict(sandbox, written, RIGHT)).passed
    assert (await verdict(sandbox, replace(written, finish_reason="length"), RIGHT)).passed


async def test_a_script_is_given_inputs_and_its_output_compared(sandbox):
    program = "a, b = map(int, input().split())\nprint(a {} b)"
    assert (await verdict(sandbox, PAIRS, program.format("+"), SUMS)).passed
    cut = Reply(PAIRS[:-1], finish_reason="length")
    assert (await verdict(sandbox, cut, program.format("+"), SUMS)).passed
    found = await verdict(sandbox, PAIRS, program.format("*"), SUMS)
    assert found.reason.endswith("Input:\n1 1\nExpected output:\n2\nIt printed:\n1")


async def test_a_method_is_tested_with_or_without_its_class(sandbox):
    starter = "class Solution:\n    def f(self, x):\n"
    problem = Problem("M/0", starter, "f", "", '[["[1]", "2"]]', "[]", options={"answers": True})
    written = "s = Solution()\nassert s.f(1) == 2\nassert f(2) == 4\nassert Solution().f(3) == 0"
    results = await OwnTests(toolbox(sandbox, written, problem)).verdicts(
        starter + "        return x and 2 + Solution().f(x - 1)"
    )
    assert [each.passed for each in results] == [True, True, False]


@pytest.mark.parametrize("named", [{"entry_point": "f"}, {}], ids=["named", "unnamed"])
async def test_a_suites_problem_can_have_own_tests(sandbox, named):
    problem = problem_of({"test": "assert f(1) == 2", **named})
    assert (await verdict(sandbox, FOUR, "def f(x):\n    return x * x", problem)).score == 0.5


async def test_their_distinct_inputs_can_be_run(sandbox):
    tools = toolbox(sandbox, "assert f(1) == 2\nassert f(1) > 0\nassert f([1]) == 7")
    runs = await tools.run_inputs(RIGHT, await OwnTests(tools).inputs())
    assert [run.value for run in runs] == [2, [1, 1]]
    assert await OwnTests(toolbox(sandbox, PAIRS, SUMS)).inputs() == ["1 1\n", "2 3\n", "7 5\n"]


async def test_a_group_scores_its_tests_times_the_root_of_its_size(sandbox):
    bodies = ["x * x", "x**2", "x * x", "2 * x", "min(x, 1) * 2", "-1"]
    replies = [*(f"def f(x):\n    return {body}" for body in bodies), ""]
    scores = await toolbox(sandbox, FOUR).selector("own-tests")(replies, Context(""))
    assert scores == pytest.approx([*[2 * math.sqrt(3)] * 3, 4, 2, 0, 0])


async def test_only_parts_that_ask_the_same_share_a_call():
    def names(*options):
        parts = [{"name": "own-tests", **each} for each in options]
        return declared(HarnessSettings(validators=parts, candidates=2, select="own-tests")).once

    assert names({"must_pass": 0.5}) == {"tests"}
    assert len(names({"count": 3}, {"model": "a"}, {"count": 3, "model": "a"})) == 4
    with pytest.raises(InputError, match="wrong `must_pass`"):
        names({"must_pass": 3})
