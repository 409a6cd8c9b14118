"""The trace strategy shows what a program did on the base test that it failed, and on no other."""

from dataclasses import replace

import pytest

from evalmill import Reply, Usage, Verdict
from evalmill.benchmarks import Problem
from evalmill.grading import Grader
from evalmill.loop.result import Attempt
from evalmill.loop.strategy import RepairRequest, plan_of
from evalmill.problem_toolbox import toolbox_of
from evalmill.settings import GradingSettings
from tests.harness.grading.made_problems import DOUBLE, problem
from tests.harness.testkinds.conftest import sandbox  # noqa: F401
from tests.harness.testkinds.rows import problem_of
from tests.harness.testkinds.test_authors_rules import contest
from tests.harness.testkinds.test_running import SUITE, SUMS

pytestmark = pytest.mark.asyncio(loop_scope="module")

VARIABLES = "The last values of its variables:\n"
WRONG_AT_3 = "def f(x):\n    twice = 2 * x + (x == 3)\n    print('got', x)\n    return twice\n"


@pytest.fixture
def grader(sandbox):  # noqa: F811
    return Grader(sandbox, GradingSettings(min_test_seconds=0.2, as_is=True))


async def prompt(grader, of, code, verdict=None, part="trace", continues=False, **more):
    toolbox = toolbox_of(of, grader, continues=continues, **more)
    verdict = verdict or await grader.check(of, code)
    attempt = Attempt(1, "Do it.", Reply(code), verdict, Usage(), 0.0)
    request = RepairRequest("Do it.", attempt, (attempt,))
    return (await plan_of(toolbox.strategy(part), request)).prompt


async def test_it_shows_the_output_and_the_variables_of_the_test_that_failed(grader):
    assert (
        "f(3) returned 7, expected 6\nOn that test it printed:\ngot 3\n"
        f"{VARIABLES}In f, at line 4:\n  x = 3\n  twice = 7\n\n"
    ) in await prompt(grader, DOUBLE, WRONG_AT_3)


async def test_a_base_model_gets_it_as_a_comment(grader):
    text = await prompt(grader, DOUBLE, WRONG_AT_3, continues=True)
    assert "\n#   twice = 7\n" in text
    assert all(line.startswith("#") for line in text.removesuffix("\n\nDo it.").splitlines())


async def test_another_strategy_may_write_the_prompt(grader):
    part = {"name": "trace", "repair": {"name": "feedback", "prompt": "Look: {feedback}"}}
    text = await prompt(grader, DOUBLE, WRONG_AT_3, part=part)
    assert text.startswith("Look: f(3)")
    assert text.endswith("twice = 7")


async def test_an_exception_shows_the_first_frame_and_the_last_few(grader):
    code = "def down(n):\n    return 1 // n + down(n - 1)\ndef f(x):\n    return down(50)\n"
    frames = "".join(f"In down, at line 2:\n  n = {n}\n" for n in (2, 1, 0))
    assert f"{VARIABLES}In f, at line 4:\n  x = 1\n{frames}\n" in await prompt(grader, DOUBLE, code)


async def test_an_endless_loop_is_stopped_at_the_same_place_every_time(grader):
    code = (
        "def f(x):\n    n = 0\n    print('go')\n    while x == 4:\n        n += 1\n    return 2 * x"
    )
    assert (
        f"f(4) ran past its time limit\nOn that test it printed:\ngo\n{VARIABLES}Stopped after "
        "running 10,000 lines.\nIn f, at line 4:\n  x = 4\n  n = 4999\n"
    ) in await prompt(grader, DOUBLE, code)


async def test_a_method_shows_its_object_s_fields(grader):
    code = "class Solution:\n    def f(self, xs, k):\n        self.seen = {*xs, k}\n"
    text = await prompt(grader, problem_of(contest("[9, 8]\n1", "0", "f")), code)
    assert "In f, at line 3:\n  self.seen = {1, 8, 9}\n  xs = [9, 8]\n  k = 1\n" in text


@pytest.mark.parametrize("options", [{}, {"faked_streams": "livecodebench"}])
async def test_a_script_shows_its_globals_and_its_main_function(grader, options):
    # Grading would try the shorter input first.
    tests = '[["2 2", "4"], ["1000 2000", "3000"], ["1 2", "3"]]'
    sums = replace(SUMS, base_inputs=tests, options={**options, "star_imports": ["math"]})
    code = "import sys\nline = input()\ndef main():\n    a, b = map(int, line.split())\n"
    text = await prompt(grader, sums, code + "    print(a * b)\nmain()\n")
    assert f"2000000\n{VARIABLES}At the top level:\n  line = '1000 2000'\nIn main, at" in text
    assert "  a = 1000\n  b = 2000\n" in text


async def test_hostile_values_are_shown_without_their_help_or_their_addresses(grader):
    code = """
from collections import UserDict
class Endless:
    def __repr__(self):
        while True: pass
class Broken(UserDict):
    def keys(self):
        raise SystemExit
def f(x):
    endless, broken, ring, text = Endless(), Broken(), [], str(object())
    ring.append(ring)
    print(object(), "\\x1b[2J")
"""
    text = await prompt(grader, DOUBLE, code)
    assert "printed:\n<object object at 0x...> \\x1b[2J\n" in text
    assert "  endless = <Endless object>\n  broken = ?\n  ring = [[[[" in text
    assert "  text = '<object object at 0x...>'\n" in text


async def test_the_largest_trace_still_fits_in_the_feedback(grader):
    wide = problem("def f(*given):\n    return 'r' * 999", base=[("a" * 999,) * 30])
    names = "".join(f"    v{n} = 'v' * 10**5\n" for n in range(40))
    code = f"def f(*given):\n{names}    print('p' * 10**5)\n    if given: f()\n    assert 0, v0"
    part = {"name": "trace", "repair": {"name": "feedback", "prompt": "{feedback}"}}
    text = await prompt(grader, wide, code, part=part)
    assert text.startswith((await grader.check(wide, code)).reason)
    assert "v10 = " in text
    assert "v11 = " not in text
    # The output and the variables are each cut, and the whole is not.
    assert text.count("[...]") == 2


async def test_with_nothing_to_trace_it_is_plain_feedback(grader):
    hidden_only = "def f(x):\n    secret = x\n    return 2 * x * (x < 10)"
    for of, code, verdict in [
        (DOUBLE, "def f(:", None),
        (DOUBLE, "", None),
        (SUITE, "def f(x):\n    return x", None),
        (DOUBLE, WRONG_AT_3, Verdict(False, "lint", "Too long.")),
        (DOUBLE, hidden_only, await grader.check_hidden(DOUBLE, hidden_only)),
        (Problem("S/1", "", "", "", "[]", '[["1", "2"]]', kind="stdio"), "a = 1", Verdict(False)),
    ]:
        texts = [
            await prompt(grader, of, code, verdict, part, hidden=True)
            for part in ("trace", "feedback")
        ]
        assert texts[0] == texts[1]


async def test_the_base_tests_are_noted_as_steering_only_where_they_were_used(grader):
    uses = []

    async def note_use(tests):
        uses.append(tests)

    toolbox = toolbox_of(DOUBLE, grader, continues=False, note_use=note_use)
    await toolbox.run_inputs(WRONG_AT_3, [(7,)])
    await prompt(grader, DOUBLE, WRONG_AT_3, Verdict(False, "lint", "Long."), note_use=note_use)
    assert uses == []
    assert (await toolbox.run_inputs(WRONG_AT_3, trace=True))[3].variables.endswith("twice = 8")
    await prompt(grader, DOUBLE, WRONG_AT_3, note_use=note_use)
    assert uses == ["inputs", "base"]


@pytest.mark.parametrize("code", ["def f(:", "1 / 0", "x = 1"])
async def test_a_program_that_does_not_load_was_steered_by_no_test(grader, code):
    assert VARIABLES not in await prompt(grader, DOUBLE, code, note_use=pytest.fail)
