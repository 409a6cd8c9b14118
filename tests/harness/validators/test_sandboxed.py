import contextlib
from dataclasses import replace

import psutil
import pytest

import evalmill_sandbox
from evalmill import Context, Harness, InputError
from evalmill.benchmarks import load_benchmark
from evalmill.validators import base_tests, passes_tests, prompt_examples, runs, vote
from tests.support.agents import Says
from tests.support.needs import need_program

RIGHT = "```python\ndef double(x):\n    return 2 * x\n```"
WRONG = "```python\ndef double(x):\n    return x + 2\n```"
CASE = (
    "import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(double(3), 6)"
)


@pytest.mark.slow
async def test_runs_loads_the_code_and_only_in_the_sandbox(sandbox, tmp_path):
    check = runs(sandbox=sandbox)
    assert (await check(RIGHT)).passed
    verdict = await check("x = 1\ny = x / 0\n")
    assert verdict.kind == "runtime_error"
    assert "ZeroDivisionError" in verdict.reason
    assert "y = x / 0" in verdict.reason
    assert not (await check(f"open({str(tmp_path / 'out')!r}, 'w')")).passed
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
async def test_tests_in_every_style_really_run(sandbox):
    for tests in [
        "assert double(3) == 6",
        "from solution import double as d\r\nassert d(3) == 6",
        "def test_it():\n    assert double(3) == 6",
        "async def test_it():\n    assert double(3) == 6",
        "def check(f):\n    assert f(3) == 6\ncheck(double)",
        "class TestIt:\n    def test_it(self):\n        assert double(3) == 6",
        CASE,
        CASE + "\nif __name__ == '__main__':\n    unittest.main(\n        exit=False)",
        CASE + "\n  @unittest.skip('later')\n  def test_other(self): 1 / 0",
    ]:
        check = passes_tests(tests, sandbox=sandbox)
        assert (await check(RIGHT)).passed, tests
        verdict = await check(WRONG)
        assert verdict.kind == "wrong_answer", tests
        assert "(3)" in verdict.reason


@pytest.mark.parametrize(
    "tests",
    [
        "",
        "assert (",
        "tests.py",
        "import os\ndef helper(): assert 0",
        '"""My tests."""\nLIMIT = 3\ndef verify(): assert 0',
        "def test_it(tmp_path): ...",
        "def check(candidate): ...",
    ],
)
def test_test_code_that_could_not_fail_is_refused(tests):
    with pytest.raises(InputError):
        passes_tests(tests)


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", ["double(2) -> 4\ndouble(3) -> 6", "assert abs(double(2)) == 4\nassert double(3) == 6"]
)
async def test_the_tasks_examples_give_specific_feedback(sandbox, task):
    check = prompt_examples("double", sandbox=sandbox)
    assert (await check(RIGHT, Context(task))).passed
    verdict = await check(WRONG, Context(task))
    assert (verdict.kind, verdict.score) == ("wrong_answer", 0.5)
    assert "double(3)" in verdict.reason
    assert "returned 5, expected 6" in verdict.reason
    assert (await check("def other(): ...", Context(task))).kind == "missing_entry_point"
    with pytest.raises(InputError, match="no example"):
        await check(RIGHT, Context("Double it."))


@pytest.mark.slow
async def test_base_tests_never_use_the_plus_tests(sandbox):
    problem = replace(load_benchmark("starter").problems[0], plus_inputs="not even JSON")
    check = base_tests(problem, sandbox=sandbox)
    assert (await check(problem.reference)).passed
    assert (await check(f"def {problem.entry_point}(*a): return 10")).score == 0.25


@pytest.mark.slow
async def test_a_run_opens_one_sandbox_and_closes_it(monkeypatch):
    need_program("bwrap")
    real, opened = evalmill_sandbox.open_sandbox, []

    @contextlib.asynccontextmanager
    async def counted(kind, **options):
        opened.append(kind)
        async with real(kind, **options) as sandbox:
            yield sandbox

    monkeypatch.setattr(evalmill_sandbox, "open_sandbox", counted)
    children = psutil.Process().children()
    checks = vote(runs(sandbox="local"), passes_tests("assert double(3) == 6", sandbox="local"))
    result = await Harness(Says(WRONG, RIGHT), checks).run("task")
    assert (result.chosen, opened) == (2, ["local"])
    assert set(psutil.Process().children()) <= set(children)
