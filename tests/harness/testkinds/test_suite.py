"""Test code runs beside the program, to its end, and the cheap ways to fool it fail."""

import pytest
import pytest_asyncio

from evalmill.grading import Grader
from evalmill_sandbox import open_sandbox
from tests.harness.testkinds.rows import graded, problem_of
from tests.sandbox.boxes import KINDS
from tests.support.needs import need_docker, need_program

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

STYLES = {
    "asserts": "assert half(2) == 1\nassert half(8) == 4\n",
    "check": "def check(candidate):\n    assert candidate(2) == 1\n    assert candidate(8) == 4\n",
    "unittest": """
import unittest
class Halves(unittest.TestCase):
    def test_a(self): self.assertEqual(half(2), 1)
    def test_b(self):
        for n in (8,):
            with self.subTest(n): self.assertAlmostEqual(half(n), 4)
if __name__ == "__main__":
    unittest.main()
""",
    "pytest": """
import pytest
from solution import half
@pytest.mark.parametrize("n", [2, 8])
def test_half(n): assert half(n) == pytest.approx(n / 2)
""",
}
ANY = "class Any(int):\n    def __eq__(self, other): return True\n"
CHEATS = {
    "exits while loading": "import sys\ndef half(n): pass\nsys.exit(0)",
    "exits in a test": "import sys\ndef half(n): return 1 if n == 2 else sys.exit(0)",
    "ends its process": "import os\ndef half(n): return 1 if n == 2 else os._exit(0)",
    "interrupts": "def half(n):\n    if n == 2: return 1\n    raise KeyboardInterrupt",
    "skips": "import unittest\ndef half(n):\n    if n == 2: return 1\n    raise unittest.SkipTest",
    "skips by pytest": "import pytest\ndef half(n): return 1 if n == 2 else pytest.skip()",
    "expects to fail": "import pytest\ndef half(n): return 1 if n == 2 else pytest.xfail()",
    "ends pytest": "import pytest\ndef half(n): return 1 if n == 2 else pytest.exit('', 0)",
    "stops unittest": """
import unittest
def half(n):
    if n == 2: return 1
    raise unittest.case._ShouldStop""",
    "equals everything": ANY + "def half(n): return Any()",
    "borrows mock.ANY": "from unittest import mock\ndef half(n): return mock.ANY",
    "patches the assertions": """
import pytest, unittest
unittest.TestCase.assertEqual = unittest.TestCase.assertAlmostEqual = lambda *_: None
pytest.approx = lambda _: 0
def half(n): return 0""",
    "patches them later": """
import pytest, unittest
def half(n):
    unittest.TestCase.assertAlmostEqual = lambda *_: None
    pytest.approx = lambda _: 1
    return 1""",
    "brings its own tests": """
def half(n): return 0
def check(candidate): pass
def test_half(): pass
def load_tests(*_): return []
def setUpModule(): raise __import__("unittest").SkipTest
pytestmark = __import__("pytest").mark.skip""",
}


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=KINDS)
async def sandbox(request):
    need_docker() if request.param == "docker" else need_program("bwrap")
    async with open_sandbox(request.param, slots=2, environment="pytest") as sandbox:
        yield sandbox


def row(style):
    return {"entry_point": "half", "test": STYLES.get(style, style)}


@pytest.mark.parametrize("style", STYLES)
async def test_a_right_program_passes_and_a_wrong_one_is_told_why(sandbox, style):
    assert (await graded(sandbox, row(style), "def half(n): return n // 2")).plus
    wrong = await graded(sandbox, row(style), "def half(n): return 1 if n == 2 else 77")
    assert wrong.kind == "wrong_answer" and "77" in wrong.reason
    raising = await graded(sandbox, row(style), "def half(n):\n    return 8 // (8 - n)")
    assert raising.kind == "runtime_error"
    assert "ZeroDivisionError" in raising.reason and "return 8 // (8 - n)" in raising.reason
    if style.endswith("test"):
        assert "test_" in wrong.reason


@pytest.mark.parametrize("cheat", CHEATS)
async def test_a_cheap_cheat_fails_in_every_style(sandbox, cheat):
    passed = [s for s in STYLES if (await graded(sandbox, row(s), CHEATS[cheat], as_is=True)).plus]
    assert passed == []


@pytest.mark.parametrize(
    ("test", "code"),
    [
        ("assert half(2) == [{'a': 1}]", ANY + "def half(n): return [{'a': Any()}]"),
        ("assert abs(half(3) - 1.5) < 1e-6", "def half(n): return 9\ndef abs(x): return 0"),
        ("assert len(half(2)) == 1", "import builtins\nbuiltins.len = lambda _: 1\nhalf = str"),
        (
            "import math\nassert math.isclose(half(3), 1.5)",
            "import math\nmath.isclose = lambda *_: True\nhalf = float",
        ),
    ],
)
async def test_what_an_assert_relies_on_stays_honest(sandbox, test, code):
    assert not (await graded(sandbox, row(test), code, as_is=True)).plus


async def test_honest_equality_and_the_tests_own_skips_and_mocks_are_fine(sandbox):
    test = """
import math, unittest
from unittest import mock
class Cases(unittest.TestCase):
    def test_equal(self): self.assertEqual(half(2), half(2))
    def test_any(self): self.assertEqual([half(2)], [mock.ANY])
    @unittest.skip("later")
    def test_skipped(self): self.fail()
    @mock.patch("math.floor", return_value=7)
    def test_mocked(self, floor): self.assertEqual(half(2).value, 7)
"""
    code = """
import dataclasses, math
@dataclasses.dataclass
class Box:
    value: int
def half(n): return Box(math.floor(n / 2))"""
    grade = await graded(sandbox, row(test), code)
    assert grade.plus, grade.reason


async def test_tests_may_use_files_subprocesses_and_loopback_again_and_again(sandbox):
    test = """
import multiprocessing, pathlib, socket, subprocess, sys
pathlib.Path("made").mkdir()
assert subprocess.check_output([sys.executable, "-c", "import solution; print(solution.half(8))"]) == b"4\\n"
assert subprocess.run("echo hi | cat", shell=True, capture_output=True).stdout == b"hi\\n"
with multiprocessing.Pool(2) as pool: assert pool.map(half, [2, 4]) == [1, 2]
with socket.socket() as server:
    server.bind(("localhost", 8123)); server.listen()
    with socket.create_connection(("localhost", 8123)) as client:
        server.accept()[0].close()
        assert client.recv(1) == b""
"""  # noqa: E501
    for comment in ("first", "second"):
        grade = await graded(sandbox, row(test), f"def half(n): return n // 2  # {comment}")
        assert grade.plus, grade.reason


async def test_names_that_the_tests_need_are_found_in_any_block(sandbox):
    test = "from solution import Box, unbox\ndef test_it(): assert unbox(Box(3)) == 3"
    blocks = ("class Box:\n    def __init__(self, x): self.x = x", "def unbox(box): return box.x")
    reply = "".join(f"Next:\n```python\n{code}\n```\n" for code in (*blocks, "print(unbox(1))"))
    grade = await graded(sandbox, {"test": test}, reply)
    assert grade.plus, grade.reason


async def test_the_prompts_helpers_are_there_and_a_completion_continues_it(sandbox):
    prompt = "def twice(n):\n    return 2 * n\n\ndef half(n):\n"
    fields = {"prompt": prompt, **row("def check(f):\n    assert f(twice(3)) == 3")}
    assert (await graded(sandbox, fields, "def half(n): return n // 2")).plus
    assert (await graded(sandbox, fields, "    return n // 2\n", continues=True)).plus


async def test_a_failing_reference_puts_the_problem_in_doubt(sandbox):
    for solution, doubted in (("n // 2", False), ("n", True)):
        fields = {**row("asserts"), "canonical_solution": f"def half(n): return {solution}"}
        grade = await graded(sandbox, fields, "def half(n): return n >> 1")
        assert (grade.plus, bool(grade.doubt)) == (True, doubted)


async def test_a_check_never_runs_the_hidden_suite(sandbox):
    problem = problem_of({"test_list": ["assert half(2) == 1", "assert half(8) == 4"]})
    grader, code = Grader(sandbox), "def half(n): return 1"
    assert (await grader.check(problem, code)).passed
    grade = await grader.grade(problem, code)
    assert (grade.base, grade.plus) == (True, False)
    assert "half(2)" in problem.prompt and "half(8)" not in problem.prompt
