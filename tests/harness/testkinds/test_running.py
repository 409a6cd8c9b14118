"""A program run on inputs: each one's value, output and answer, whatever the others do."""

import asyncio
import json
from dataclasses import replace

import pytest

from evalmill import InputError
from evalmill.benchmarks import Problem
from evalmill.benchmarks.store import TestStore as Store
from evalmill.benchmarks.tiers import stored_pieces, tier_text
from evalmill.grading import Grader, GradingCache
from evalmill.problem_toolbox import toolbox_of
from evalmill.settings import GradingSettings
from evalmill_sandbox import SandboxError
from tests.harness.grading.made_problems import DOUBLE, Watched, problem
from tests.harness.testkinds.rows import problem_of
from tests.harness.testkinds.test_authors_rules import contest

pytestmark = pytest.mark.asyncio(loop_scope="module")

QUICK = GradingSettings(min_test_seconds=0.1)
SUMS = Problem("S/0", "", "", "", '[["1 2", "3"], ["3 4", "7"]]', '[["9 9", "18"]]', kind="stdio")
SUITE = problem_of({"entry_point": "f", "test": "assert f(1) == 2"})
EVALUATE = "def f(text):\n    return eval(text)"


async def answers(sandbox, texts, of=DOUBLE):
    runs = await Grader(sandbox).run_inputs(of, EVALUATE, [(text,) for text in texts])
    assert not any(run.error for run in runs)
    return [run.answer for run in runs]


async def test_the_base_inputs_run_in_one_job_and_an_error_loses_no_other(sandbox):
    watched = Watched(sandbox)
    code = "print('loading')\ndef f(x):\n    print('got', x)\n    return [6 // (x - 2)]"
    runs = await Grader(watched).run_inputs(DOUBLE, code)
    assert [run.value for run in runs] == [[-6], None, [6], [3]]
    assert [run.output for run in runs] == [f"got {x}\n" for x in (1, 2, 3, 4)]
    assert [bool(run.answer) for run in runs] == [True, False, True, True]
    assert runs[1].error.startswith("The call raised ZeroDivisionError")
    assert watched.count() == 1


async def test_a_hang_or_a_crash_costs_only_its_own_input(sandbox):
    code = "import os\ndef f(x):\n    while x == 1: pass\n    return os._exit(3) if x == 3 else x"
    runs = await Grader(sandbox, QUICK).run_inputs(DOUBLE, code)
    assert [run.value for run in runs] == [None, 2, None, 4]
    assert "time limit" in runs[0].error
    assert "status 3" in runs[2].error


async def test_a_program_that_keeps_dying_is_not_asked_the_rest(sandbox):
    watched = Watched(sandbox)
    runs = await Grader(watched).run_inputs(DOUBLE, "from os import _exit as f", [(1,)] * 50)
    assert (len(runs), watched.count()) == (50, 3)
    assert "not run" in runs[-1].error


@pytest.mark.parametrize("code", ["", "def f(:", "1 / 0", "import os\nos._exit(1)"])
async def test_code_that_does_not_load_has_an_error_for_each_input(sandbox, code):
    for each, count in ((DOUBLE, 4), (SUMS, 2)):
        runs = await Grader(sandbox).run_inputs(each, code)
        assert [(bool(run.error), run.answer) for run in runs] == [(True, "")] * count


async def test_answers_are_equal_just_when_the_benchmark_would_say_so(sandbox):
    groups = [
        ["0.1 + 0.2", "0.3"],
        ["0.3001"],
        ["[0.0078125 + 1e-17]", "[0.0078125 - 1e-17]"],
        ["3", "3.0", "2.9999999999"],
        ["10**17"],
        ["10**17 + 1"],
        ["{'a': 1, 'b': {8, 0}}", "{'b': {0, 8}, 'a': 1}"],
        ["[1, 2]"],
        ["(1, 2)"],
        ["[2, 1]"],
        ["''"],
        ["list(range(9999))", "[*map(float, range(9999))]"],
        ["[*range(9998), 0]"],
    ]
    found = iter(await answers(sandbox, [text for group in groups for text in group]))
    sets = [{next(found) for _ in group} for group in groups]
    assert [len(each) for each in sets] == [1] * len(groups)
    assert len(set.union(*sets) - {""}) == len(groups)


async def test_what_cannot_be_compared_is_no_answer(sandbox):
    assert await answers(sandbox, ["None", "object()", "[iter([])]"]) == [""] * 3


async def test_a_problem_s_own_rule_says_which_answers_are_equal(sandbox):
    unordered = problem("def f(x):\n    return [x]", rule="same_set")
    first, second, third, other = await answers(
        sandbox, ["[1, 2]", "(2, 1)", "iter([2, 1])", "[1]"], unordered
    )
    assert first == second == third != other


async def test_values_and_output_are_bounded(sandbox):
    code = "def f(x):\n    print('é' * 10**6)\n    return 'a' * 10**x"
    small, large, huge = await Grader(sandbox).run_inputs(DOUBLE, code, [(1,), (5,), (7,)])
    assert (small.value, large.value, huge.value) == ("a" * 10, ..., None)
    assert small.output == large.output == huge.output == "é" * 2000
    assert large.answer
    assert "far more data" in huge.error


async def test_a_method_is_called_after_its_prelude(sandbox):
    code = "class Solution:\n    def f(self, xs: List[int], k):\n        return (*deque(xs), k)"
    method, grader = problem_of(contest("[1, 2]\n3", "[0]", "f")), Grader(sandbox)
    assert [run.value for run in await grader.run_inputs(method, code)] == [[1, 2, 3]] * 2
    assert (await grader.run_inputs(method, code, [([], 5)]))[0].value == [5]


@pytest.mark.parametrize("options", [{}, {"faked_streams": "livecodebench"}])
async def test_a_script_is_given_each_input_as_its_stdin(sandbox, options):
    code = "a, b = map(int, input().split())\nprint(a)\nprint(a // b)"
    grader, sums = Grader(sandbox), replace(SUMS, options=options)
    assert [run.output for run in await grader.run_inputs(sums, code)] == ["1\n0\n", "3\n0\n"]
    failed, fine = await grader.run_inputs(sums, code, ["5 0", "6 2"])
    assert (failed.output, failed.answer, fine.output, fine.error) == ("5\n", "", "6\n3\n", "")
    assert "ZeroDivisionError" in failed.error


@pytest.mark.parametrize(
    ("fields", "same", "other"),
    [
        ({}, ["1 2", " 1\n2\n\n"], "1 2.0"),
        ({"atol": 1e-6}, ["0.5 2", "0.50000001 2.0"], "0.501 2"),
        ({"options": {"compare": "decimal_lines"}}, ["1.50 2\n3", "1.5  2.0 \n3\n"], "1.5 2 3"),
    ],
)
async def test_outputs_are_equal_as_they_are_compared(sandbox, fields, same, other):
    echo = "import sys\nprint(sys.stdin.read())"
    runs = await Grader(sandbox).run_inputs(replace(SUMS, **fields), echo, [*same, other, " "])
    assert runs[0].answer == runs[1].answer != runs[2].answer != runs[3].answer == ""


async def test_stored_base_tests_are_inputs_too(sandbox, tmp_path):
    store = Store(tmp_path)
    base = tier_text([("a" * 40_000, ""), ("b", "")], store)
    assert stored_pieces(base)

    async def read(digest):
        return store.read(digest)

    grader, stored = Grader(sandbox, stored=read), replace(SUMS, base_inputs=base)
    runs = await grader.run_inputs(stored, "print(len(input()))")
    assert [run.output for run in runs] == ["40000\n", "1\n"]


async def test_a_suite_has_no_inputs_but_its_function_can_be_called(sandbox):
    grader, code = Grader(sandbox), "def f(x):\n    return x + 1"
    assert await grader.run_inputs(SUITE, code) == []
    assert (await grader.run_inputs(SUITE, code, [(4,)]))[0].value == 5
    (nameless,) = await grader.run_inputs(replace(SUITE, entry_point=""), code, [(4,)])
    assert "no function" in nameless.error


async def test_a_problem_with_only_hidden_tests_has_no_inputs(sandbox):
    for each in (DOUBLE, SUMS):
        assert await Grader(sandbox).run_inputs(replace(each, base_inputs="[]"), EVALUATE) == []


@pytest.mark.parametrize(
    ("of", "inputs", "said"),
    [
        (DOUBLE, [(1,), "ab"], "Input 2 .* a tuple of its arguments"),
        (DOUBLE, [(json,)], "input 1 are not plain data"),
        (SUMS, [(1,)], "standard input as a string"),
        (SUMS, "1 2", "a list of inputs"),
    ],
)
async def test_an_input_of_the_wrong_sort_is_explained(sandbox, of, inputs, said):
    with pytest.raises(InputError, match=said):
        await Grader(sandbox).run_inputs(of, "pass", inputs)


async def test_the_same_program_runs_once_and_each_caller_has_its_own_values(sandbox, tmp_path):
    watched, code = Watched(sandbox), "def f(x):\n    return [x, object()]"
    for _ in range(2):
        grader = Grader(watched, cache=(cache := GradingCache(tmp_path)))
        first, second = await asyncio.gather(*(grader.run_inputs(DOUBLE, code) for _ in range(2)))
        first[0].value.clear()
        assert second[0].value == [1, (..., "object")]
        cache.close()
    assert watched.count() == 1


async def test_a_sandbox_s_fault_is_raised_and_not_remembered(sandbox):
    faults = [SandboxError("No box.")]

    async def fail_once(job):
        if faults:
            raise faults.pop()

    grader = Grader(Watched(sandbox, fail_once))
    with pytest.raises(SandboxError):
        await grader.run_inputs(DOUBLE, DOUBLE.reference)
    assert [run.value for run in await grader.run_inputs(DOUBLE, DOUBLE.reference)] == [2, 4, 6, 8]


async def test_one_hang_can_be_enough_and_that_is_cached_apart(sandbox):
    grader, code = Grader(sandbox, QUICK), "def f(x):\n    while x == 2: pass\n    return x"
    runs = await grader.run_inputs(DOUBLE, code, stop_on_hang=True)
    assert [run.value for run in runs] == [1, None, None, None]
    assert [run.value for run in await grader.run_inputs(DOUBLE, code)] == [1, None, 3, 4]


async def test_a_plugins_wrong_input_is_no_fault_of_the_benchmark(sandbox):
    toolbox = toolbox_of(DOUBLE, Grader(sandbox), continues=False, guard=pytest.fail)
    with pytest.raises(InputError, match="give a tuple"):
        await toolbox.run_inputs(EVALUATE, [3])
