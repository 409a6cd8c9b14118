"""Reading the tests in a model's reply."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill.testkinds.calls.inputs import pack_input
from evalmill.validators.written import find_asserts, find_pairs

PROMPT = "import numpy as np\ndef helper(x): ...\ndef f(x):\n    'Double it.'"
ONE, TWO = "assert f(1) == 2", "assert f(2) == 4"

REPLIES = {
    "fenced": (f"Sure! Here's what I'd do:\n```python\n{ONE}\n{TWO}\n```\nEnjoy.", [ONE, TWO]),
    "bare, with returns": (f"{ONE}\r\n\r\n{TWO}", [ONE, TWO]),
    "listed": (f"1. `{ONE}` checks one.\n- {TWO}", [ONE, TWO]),
    "indented under prose": (f"Tests:\n  {ONE}\n    {TWO}", [ONE, TWO]),
    "repeated": (f"{ONE}\nassert f( 1 )==2, 'again'  # so\n{TWO}", [ONE, TWO]),
    "with its message in brackets": ("assert (f(1) == 2, 'no')", [ONE]),
    "unfinished": (f"```python\ndef test_f():\n\t{ONE}\n\tassert f([2, ", [ONE]),
    "over lines": ("assert f([\n    1,\n]) == [\n    2]", ["assert f([1]) == [2]"]),
    "in a function": (
        f"def test_f():\n    {ONE}\n    {TWO}\nif __name__ == '__main__':\n    test_f()",
        [ONE, TWO],
    ),
    "of a candidate": ("def check(candidate):\n    assert candidate(1)", ["assert candidate(1)"]),
    "unittest": (
        "class T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(f(1), 2)\n"
        "        self.assertFalse(f(0))",
        [ONE, "assert not f(0)"],
    ),
    "with variables": (
        "x = [1]\ny = 5\nx.append(2)\nprint(x)\nassert f(x)\nx = [3]\nr = f(x)\nassert r == 6",
        ["x = [1]\nx.append(2)\nassert f(x)", "x = [3]\nr = f(x)\nassert r == 6"],
    ),
    "a table": (
        "rows = [(1, 2)]\nfor x, y in rows:\n    assert f(x) == y",
        ["rows = [(1, 2)]\nfor x, y in rows:\n    assert f(x) == y"],
    ),
    "with the prompt's names": ("assert np.all(f(helper(1)))", ["assert np.all(f(helper(1)))"]),
    "with an import": (
        "from fractions import Fraction\nassert f(Fraction(1))",
        ["from fractions import Fraction\nassert f(Fraction(1))"],
    ),
    "beside a solution": (f"def f(x):\n    assert f(0) == 0\n    return 2 * x\n{ONE}", [ONE]),
    "beside other solutions": (f"from solution import f\nf = lambda x: 2\n{ONE}", [ONE]),
    "of its own solution": ("class A:\n    def f(self): ...\nassert A().f()", []),
    "of nothing": ("assert True\nassert 1 + 1 == 2\nassert g(1) == 2", []),
    "the form itself": ("assert f(arguments) == expected", []),
    "with pytest": (f"import pytest\nassert f(1) == pytest.approx(2)\n{TWO}", [TWO]),
    "doctests": (">>> f(1)\n2\n\nAlso f(2) returns 4.", [ONE, TWO]),
    "printed": ("print(f(1))  # Output: 2\nprint(f(2)) # 4\nprint(f(3))  # big", [ONE, TWO]),
    "chatter": ("I assert that this is hard.", []),
}


@pytest.mark.parametrize(("reply", "tests"), REPLIES.values(), ids=REPLIES)
def test_asserts_are_read_with_what_they_need_and_nothing_else(reply, tests):
    assert [each.source for each in find_asserts(reply, PROMPT, "f")] == tests


def test_inputs_are_the_arguments_that_are_written_out():
    reply = (
        "assert f(1, 'a')\nx = [2]\nassert abs(f(x)) < 1\nassert f(x=3)\nassert f(range(4))\n"
        f"assert f({'[' * 120}{']' * 120})"
    )
    found = [each.inputs for each in find_asserts(reply, PROMPT, "f")]
    assert found == [((1, "a"),), (([2],),), (), (), ()]


@pytest.mark.parametrize(
    "reply",
    [
        "Input:\n```\n2\n1 2\n```\nOutput:\n```\n3\n```\n\n"
        "Input:\n```\n0\n```\nOutput:\n```\n0\n```",
        "### Test 1\n**Input:**\n```text\n2\n1 2\n```\n**Expected Output:**\n```\n3\n```\n"
        "It adds.\n### Test 2\n**Input:** `0`\n**Expected Output:** `0`",
        "Input:\n2\n1 2\nOutput:\n3\nExplanation: it adds.\nInput: 0\nOutput: 0\n\nThat is all.",
        "Sample Input 1\n2\n1 2\n\nSample Output 1\n3\n\nInput: 0\nOutput: 0\nInput: 0\nOutput: 1",
    ],
    ids=["fenced", "marked up", "bare", "as a contest has them"],
)
def test_a_scripts_tests_are_inputs_with_outputs(reply):
    found = [(each.source, each.output) for each in find_pairs(reply)]
    assert found == [("2\n1 2\n", "3"), ("0\n", "0")]


PIECES = [
    *("assert ", "f(", "1", ")", "[", "]", "==", "\n", "    ", "x", " = ", "def f(x):", "'", "`"),
    *("def test():", "```", "Input:", "Output:", "self.assertEqual(", ",", "...", "\0", "\ud800"),
    *("print(", " # ", "*", "for x in ", ":", ONE + "\n", "1e999", "yield"),
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_reply_gives_tests_that_the_sandbox_takes(reply):
    assert all(each.output for each in find_pairs(reply))
    for test in find_asserts(reply, PROMPT, "f"):
        ast.parse(test.source)
        for arguments in test.inputs:
            pack_input(arguments, 1)
