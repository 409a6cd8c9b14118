"""A script is run as a real process, and its output decides."""

import secrets

import pytest

from evalmill import InputError
from evalmill.grading import Grader
from evalmill.testkinds.stdio.outputs import compare
from tests.harness.grading.made_problems import Watched
from tests.harness.testkinds.rows import graded, problem_of

on_one_loop = pytest.mark.asyncio(loop_scope="module")

SUM = {"inputs": ["1 2\n", "-5 5\n"], "outputs": ["3\n", "0\n"]}
ADD = "print(sum(map(int, input().split())))"
RIGHT = {
    "descriptor 0": "print(sum(map(int, open(0).read().split())))",
    "buffers": """
import sys
sys.stdout.buffer.write(b'%d' % sum(map(int, sys.stdin.buffer.read().split())))""",
    "raw reads": """
import os
os.write(1, b'%d' % sum(map(int, os.read(0, os.fstat(0).st_size).split())))""",
    "a thread": f"import threading\nthreading.Timer(0.05, lambda: {ADD}).start()",
    "exit()": f"{ADD}\nexit()\nprint(1)",
    "atexit": f"import atexit\natexit.register(lambda: {ADD})",
    "a file never closed": f"out = open(1, 'w')\n{ADD[:-1]}, file=out)",
    "a main guard": f"n = 0\ndef f():\n global n\n n += 1\n {ADD}\nif __name__ == '__main__': f()",
    "deep recursion": f"""
import sys
sys.setrecursionlimit(10**6)
f = lambda n: n and f(n - 1)
f(300_000)
{ADD}""",
    "noise on stderr": f"import sys\nprint('x' * 10**6, file=sys.stderr)\n{ADD}",
    "no state from the last input": f"import sys\nassert not hasattr(sys, 'x')\nsys.x = 1\n{ADD}",
}


@on_one_loop
@pytest.mark.parametrize("name", RIGHT)
async def test_a_script_has_all_that_a_real_process_has(sandbox, name):
    grade = await graded(sandbox, SUM, RIGHT[name], as_is=True)
    assert grade.plus, grade.reason


@on_one_loop
@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("print(4)", "wrong_answer", "1 2\nthe program printed '4' as line 1, expected '3'"),
        ("input()", "wrong_answer", "printed nothing, where line 1 should be '3'"),
        (f"{ADD}\nprint('done')", "wrong_answer", "'done' as line 2, where the output should end"),
        (f"{ADD}\nexit(3)", "runtime_error", "3"),
        (f"{ADD}\ninput()", "runtime_error", "EOFError"),
        ("print(", "syntax_error", "SyntaxError"),
        ("while True: print('x' * 10**5)", "wrong_answer", "printed far more than expected"),
    ],
)
async def test_a_failure_names_the_input_and_what_went_wrong(sandbox, code, kind, words):
    grade = await graded(sandbox, SUM, code, as_is=True)
    assert (grade.plus, grade.kind) == (False, kind)
    assert words in grade.reason


@on_one_loop
async def test_a_check_counts_the_visible_tests_and_sends_no_answer(sandbox):
    answers = [secrets.token_hex(8) for _ in range(3)]
    problem = problem_of({"inputs": ["a", "b", "hidden"], "outputs": answers, "public": 2})
    watched = Watched(sandbox)
    verdict = await Grader(watched).check(problem, f"print({answers[1]!r})")
    assert (verdict.passed, verdict.score) == (False, 0.5)
    sent = b"".join(job.message() for job in watched.jobs)
    assert answers[0].encode() not in sent and b"hidden" not in sent


@on_one_loop
async def test_large_tests_are_judged_from_the_store(sandbox):
    texts = [f"{n} " * 1_500_000 for n in range(3)]
    row = {"inputs": texts, "outputs": texts}
    assert len(problem_of(row).stored) == 3
    assert (await graded(sandbox, row, "print(input())")).plus
    grade = await graded(
        sandbox, row, "text = input()\nprint(text[:-2] * (text[0] == '2') or text)"
    )
    assert grade.kind == "wrong_answer" and len(grade.reason) < 1500


@on_one_loop
async def test_a_checker_decides_among_several_right_answers(sandbox):
    checker = "def check(given, expected, output):\n a, b = map(int, output.split())\n return a + b == int(given)"  # noqa: E501
    row = {"inputs": ["5"], "outputs": ["1 4"], "checker": checker}
    outcomes = [await graded(sandbox, row, f"print({text!r})") for text in ("2 3", "2 2", "x")]
    assert [grade.kind for grade in outcomes] == ["passed", "wrong_answer", "wrong_answer"]
    with pytest.raises(InputError, match="checker of Team/0 fails on the expected output"):
        await graded(sandbox, {**row, "checker": "def check(a, b, c): 1 / 0"}, "print('2 3')")


@on_one_loop
async def test_floats_are_exact_unless_the_problem_or_fair_rules_allow_more(sandbox):
    row, code = {"inputs": [""], "outputs": ["0.3333333"]}, "print(1 / 3)"
    assert not (await graded(sandbox, row, code)).plus
    assert (await graded(sandbox, row, code, rules="fair")).plus
    assert (await graded(sandbox, {**row, "tolerance": 1e-6}, code)).plus
    assert not (await graded(sandbox, {**row, "tolerance": 1e-9}, code, rules="fair")).plus


@pytest.mark.parametrize(
    ("rule", "actual", "expected", "tolerance", "line"),
    [
        ("tokens", "1\n2 \r\n", "1 2", 0, None),
        ("tokens", "1\n3", "1\n2", 0, 2),
        ("tokens", "yes", "Yes", 0, 1),
        ("tokens", "1.0", "1", 0, 1),
        ("tokens", "1000000001", "1000000000", 1e-6, 1),
        ("tokens", "nan", "1.5", 1e-6, 1),
        ("tokens", "1000000.1", "1000000.0", 1e-6, None),
        ("decimal_lines", "1.0  2", "1 2", 0, None),
        ("decimal_lines", "1\n2", "1 2", 0, 1),
        ("decimal_lines", "a  b", "a b", 0, 1),
        ("decimal_lines", "50000000000000000", "50000000000000001", 0, 1),
        ("apps", "2 1", "1 2", 0, None),
        ("apps", "2 3", "1 2", 0, 1),
    ],
)
def test_each_rule_finds_the_first_line_that_differs(rule, actual, expected, tolerance, line):
    difference = compare(rule, actual.encode(), expected.encode(), tolerance)
    assert (difference and difference.number) == line
