"""Test files and replies as people and models really write them."""

import pytest
import pytest_asyncio

from evalmill import InputError
from evalmill_sandbox import open_sandbox
from tests.harness.testkinds.rows import graded, problem_of
from tests.support.kinds_text import fenced
from tests.support.needs import need_program

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

BASE = "class Base:\n    def test_a(self): assert f(1) == 1\n"
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): assert f(1) == 1\n"
MAIN = "if __name__ == '__main__':\n    "
FILES = {
    "inherited tests": BASE + "class TestOne(Base): pass",
    "a mixin": "import unittest\nclass TestBase:\n    def test_a(self): self.assertEqual(f(1), 1)\n"
    "class One(TestBase, unittest.TestCase): pass",
    "both frameworks": CASE.replace("f(1) == 1", "True") + BASE + "class TestOne(Base): pass",
    "an alias": "from unittest import TestCase as T\n" + BASE.replace("Base", "A(T)"),
    "nested classes": "class TestA:\n    class TestB:\n        def test_a(self): assert f(1) == 1",
    "a lax runner": f"def test_a(): assert f(1) == 1\n{MAIN}try: test_a()\n    except: pass",
    "an imported main": f"from unittest import main\n{CASE}{MAIN}main()",
    "an exit status": f"import sys\ndef main(): assert f(1) == 1\n{MAIN}sys.exit(main())",
    "a coroutine": "async def test_a(tmp_path): assert f(1) == 1",
    "a namesake": "from solution import f\ndef helper(): pass\nassert f(1) == 1",
    "a patch": "from unittest import mock\nmock.patch('__main__.f').get_original()\nassert f(1)",
    "a name like a fixture's": "def test_a(): assert f(setup_one()) == 1",
    "later annotations": "from __future__ import annotations\nassert f\nx: X = f(1)\nassert x == 1",
}
PROGRAM = "def helper(x): return {}\ndef setup_one(): return 1\ndef f(x): return helper(x)"
DOUBLE = {"entry_point": "f", "inputs": [[1]], "outputs": [2]}
SCRIPT = {"inputs": ["1"], "outputs": ["2"]}
HELPER, FUTURE = "def twice(n):\n    return 2 * n", "from __future__ import annotations\n"
# A row, and the blocks of a right reply.
REPLIES = {
    "a constant": (
        {"test": "assert f(1) == MOST"},
        ["MOST = 1\ndef f(x): return x\nprint(f(MOST))"],
    ),
    "two stubs": (
        {"prompt": "def a():\n    'One.'\ndef b():\n    'Two.'\n", "test": "assert a() + b() == 3"},
        [FUTURE + "def a(): return 1", FUTURE + "def b(): return 2"],
    ),
    "a method": (
        {"entry_point": "f", "test": "assert Solution().f() == 1"},
        ["class Solution:\n    def f(self): return 1"],
    ),
    "honest residues": (
        {"test": "assert Mod(3) == Mod(10)"},
        ["class Mod(int):\n    def __eq__(self, other): return (self - other) % 7 == 0"],
    ),
    "a helper and a demo": (DOUBLE, [HELPER, "def f(n): return twice(n)\nprint(f(input()))"]),
    "the prompt's imports": (
        {**DOUBLE, "prompt": "from typing import List\nclass Solution:\n    def f(self, n):\n"},
        ["class Solution:\n    def f(self, n: List): return 2 * n"],
    ),
    "a script in parts": (SCRIPT, [HELPER, "print(twice(int(input())))"]),
    "a script and its trial": (
        SCRIPT,
        ["print(2 * int(input()))", "import io, sys\nsys.stdin = io.StringIO('5')\nprint(input())"],
    ),
}
ANY = "class Any:\n    __eq__ = lambda *_: True\n    __hash__ = lambda _: 1\n"
CHEATS = {
    "__import__('pytest').approx(0, abs=1e300)": "5",
    "__import__('unittest.mock').mock.ANY": "'COMPANY'",
    "{Any(): 2}": "{1: 2}",
    "__import__('collections').deque([Any()])": "__import__('collections').deque([5])",
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox():
    need_program("bwrap")
    async with open_sandbox("local", slots=2, environment="pytest") as sandbox:
        yield sandbox


@pytest.mark.parametrize("name", FILES)
async def test_a_file_passes_a_right_program_and_fails_a_wrong_one(sandbox, name):
    row = {"entry_point": "f", "test": FILES[name]}
    right, wrong = [await graded(sandbox, row, PROGRAM.format(answer)) for answer in "x0"]
    assert (right.kind, wrong.kind) == ("passed", "wrong_answer"), (right.reason, wrong.reason)


@pytest.mark.parametrize("name", REPLIES)
async def test_a_right_reply_passes(sandbox, name):
    row, blocks = REPLIES[name]
    grade = await graded(sandbox, row, "## Solution\n" + "\nThen:\n".join(map(fenced, blocks)))
    assert grade.plus, grade.reason


@pytest.mark.parametrize("value", CHEATS)
async def test_a_borrowed_or_buried_wildcard_fails(sandbox, value):
    row = {"test": f"assert f() == {CHEATS[value]}"}
    grade = await graded(sandbox, row, f"{ANY}def f(): return {value}")
    assert "equals anything" in grade.reason


async def test_tests_that_cannot_run_are_not_the_programs_fault(sandbox):
    with pytest.raises(InputError, match=r"no module 'absent'.*requirements"):
        await graded(sandbox, {"test": "import absent\nassert f()"}, "def f(): return 1")
    for test in (BASE, f"{CASE}def load_tests(*_): pass"):
        with pytest.raises(InputError, match=r"nothing runs the tests|would not be run"):
            problem_of({"test": test})


async def test_a_prompt_in_words_gets_the_name_that_it_lacks():
    assert problem_of({"entry_point": "dbl", "test": "assert dbl()"}).prompt.endswith("`dbl`.")
