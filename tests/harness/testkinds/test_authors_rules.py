"""Stored answers, and where the rules of LiveCodeBench and APPS differ from fair ones."""

import json

import pytest

from tests.harness.testkinds.rows import graded
from tests.support.kinds_text import fenced

pytestmark = pytest.mark.asyncio(loop_scope="module")


def contest(given, expected, name=None):
    tests = json.dumps([{"input": given, "output": expected}] * 2)
    metadata = json.dumps({"func_name": name} if name else {})
    return {
        "question_id": "q",
        "question_content": "Do it.",
        "public_test_cases": tests,
        "metadata": metadata,
    }


def method(body):
    return fenced(f"class Solution:\n    def f(self, xs: List[int], k: int):\n        {body}")


def apps(given, expected, **more):
    tests = {"inputs": [given], "outputs": [expected], **more}
    return {"question": "Do it.", "input_output": json.dumps(tests)}


ECHO, CALL = contest("1\n2\n", "1\n2\n"), "[1, 2]\n3"
THREAD = "import threading\nthreading.Timer(0.05, lambda: print(sys.stdin.read())).start()"
LENGTH = "print(len(stdin.readline()))"
GLOBAL = "n = 0\ndef f():\n    global n\n    n += 1\nf()\nprint(sys.stdin.read())"
# A row and a reply, then whether it passes under the authors' rules, and under fair ones.
CASES = {
    "no imports": (ECHO, fenced("print(*deque(stdin.read().split()), sep='\\n')"), 1, 1),
    "a thread": (ECHO, fenced(THREAD), 1, 1),
    "the prelude's stdin": (contest("a\n", "1"), fenced(LENGTH), 1, 0),
    "a line's end": (contest("\na\n", "2"), fenced("input(); stdin = sys.stdin\n" + LENGTH), 1, 1),
    "a global": (ECHO, fenced(GLOBAL), 0, 1),
    "an exit status": (ECHO, fenced("print(sys.stdin.read()); exit(1)"), 1, 0),
    "stdout's buffer": (ECHO, fenced("sys.stdout.buffer.write(sys.stdin.buffer.read())"), 0, 1),
    "lines as tokens": (ECHO, fenced("print(1, 2)"), 0, 1),
    "no fences": (ECHO, "print(sys.stdin.read())", 0, 1),
    "a last block of output": (ECHO, fenced("print(sys.stdin.read())") + "\n```\n1 2\n```", 0, 1),
    "a near float": (contest("", "0.333333333"), fenced("print(1 / 3)"), 0, 1),
    "a method": (contest(CALL, "[1, 2, 3]", "f"), method("return xs + [k]"), 1, 1),
    "a wrong method": (contest(CALL, "[1, 2, 3]", "f"), method("return xs"), 0, 0),
    "an outer tuple": (contest(CALL, "[1, 2, 3]", "f"), method("return (*xs, k)"), 1, 1),
    "inner tuples": (contest(CALL, "[[1, 2]]", "f"), method("return [tuple(xs)]"), 0, 1),
    "a near answer": (contest(CALL, "0.33333333", "f"), method("return 1 / k"), 0, 1),
    "a long answer": (contest(CALL, "1" + "0" * 5000, "f"), method("return 10**5000"), 1, 1),
    "words in any order": (apps("", "1 2"), fenced("print(2, 1)"), 1, 0),
    "stdin taken early": (apps("a\n", "1"), f"from sys import stdin\n{LENGTH}", 1, 0),
    "stdin taken later": (apps("a\n", "2"), f"#\nfrom sys import stdin\n{LENGTH}", 1, 1),
    "lines as lists": (apps(["1", "2"], ["3"]), fenced("print(int(input()) + int(input()))"), 1, 1),
    "a wrapped answer": (apps([{"1": 5}], [5], fn_name="f"), fenced("def f(d): return d[1]"), 1, 1),
}


@pytest.mark.parametrize("name", CASES)
async def test_each_set_of_rules_gives_its_own_verdict(sandbox, name):
    row, reply, *expected = CASES[name]
    grades = [await graded(sandbox, row, reply, rules=rules) for rules in ("authors", "fair")]
    assert [grade.plus for grade in grades] == expected, [grade.reason for grade in grades]


async def test_stored_answers_have_tags_and_specific_feedback(sandbox):
    row = {"entry_point": "f", "inputs": [[{"$tuple": [1, 2]}]], "outputs": [{"$set": [1, 2]}]}
    assert (await graded(sandbox, row, "def f(pair): return set(pair)")).plus
    grade = await graded(sandbox, row, "def f(pair): return pair")
    assert grade.reason.startswith("f((1, 2)) returned (1, 2), expected {1, 2}")
