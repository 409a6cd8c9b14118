import json
import re

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.benchmarks.store import MissingTests
from evalmill.verdict import Grade
from evalmill_cli.audit.faults import faults_of
from tests.support.kinds_text import ECHO, echo_row, lines, suite_row
from tests.support.made_sweeps import evalmill
from tests.support.needs import ROOT, need_program

pytestmark = pytest.mark.slow

PASSED, FAILED = Grade(True, True, "passed"), Grade(False, False, "wrong_answer", "No.")


@pytest.fixture
def check(tmp_path, monkeypatch):
    need_program("bwrap")
    monkeypatch.setenv("EVALMILL_SANDBOX", "local")

    def check(*rows, flags=(), status=0):
        (tmp_path / "mine.jsonl").write_text(lines(*rows))
        return evalmill("check", tmp_path / "mine.jsonl", *flags, status=status)

    return check


def calls_row(name, body):
    row = {"task_id": name, "prompt": "def f(x):\n", "entry_point": "f", "base_input": [[1], [2]]}
    return row | {"canonical_solution": f"    {body}\n", "plus_input": [[3]]}


def test_each_fault_is_named_in_the_benchmarks_order(check):
    done = check(
        suite_row(),
        suite_row(task_id="wrong", canonical_solution="    return n\n"),
        suite_row(task_id="toothless", test="def check(candidate):\n    assert candidate(8) != 0"),
        calls_row("sound", "return x"),
        calls_row("raises", "return 1 // (x - 3)"),
        calls_row("random", "return __import__('os').urandom(16)"),
        calls_row("nothing", "return None"),
        flags=["--json"],
        status=1,
    )
    found = json.loads(done.stdout)
    assert [(each["task_id"], each["fault"]) for each in found["faults"]] == [
        ("wrong", "fails"),
        ("toothless", "passes_empty"),
        ("raises", "fails"),
        ("random", "flakes"),
        ("nothing", "passes_empty"),
    ]
    assert "ZeroDivisionError" in found["faults"][2]["reason"]
    assert (found["ok"], found["kinds"]) == (False, {"calls": 4, "suite": 3})
    assert (found["references"], found["visible_tests"], found["hidden_tests"]) == (7, 8, 7)
    page = (ROOT / "docs" / "doctor.md").read_text()
    listed = re.search(r"The JSON has (.*?), each with", page, re.DOTALL)[1]
    assert re.findall(r"`(\w+)`", listed) == list(found)


def test_it_shows_what_it_understood_as_text_and_counts_missing_references(check):
    first = echo_row(0, prompt="[red]Print\x1b[2J it.", canonical_solution=ECHO)
    done = check(first, echo_row(1))
    words = " ".join(done.stdout.split())
    assert "Problems 2 (stdio 2) References 1 Tests 0 visible, 4 hidden" in words
    assert "[red]Print\\x1b[2J it." in words
    assert words.endswith("No fault found in 2 problems.")
    assert "No reference solution for 1 of 2 problems" in done.stderr


def test_faults_are_counted_by_problem(check):
    test = "def check(candidate):\n    assert candidate(8) is None"
    printed = check(suite_row(test=test), suite_row(task_id="b"), status=1).stdout
    assert "Team/0: fails\n" in printed
    assert "Faults in 1 of 2 problems: fails 1, passes_empty 1." in printed


def test_a_malformed_benchmark_is_bad_input(check):
    done = check(suite_row(), {"task_id": "b"}, status=2)
    assert "line 2" in done.stderr
    assert not done.stdout


def test_the_starter_benchmark_is_sound(check):
    assert "No fault found in 12 problems" in evalmill("check", "Starter").stdout


class ScriptedGrader:
    def __init__(self, *references):
        self.references = list(references)

    async def try_reference(self, problem):
        if isinstance(outcome := self.references.pop(0), Exception):
            raise outcome
        return outcome

    async def grade(self, problem, code):
        return FAILED


@pytest.fixture
def problem(tmp_path):
    (tmp_path / "one.jsonl").write_text(lines(suite_row()))
    return load_benchmark(str(tmp_path / "one.jsonl")).problems[0]


@pytest.mark.parametrize("runs", [(PASSED, FAILED), (FAILED, PASSED)])
async def test_a_reference_that_passes_once_flakes(problem, runs):
    (fault,) = await faults_of(ScriptedGrader(*runs), problem)
    assert (fault.fault, fault.reason) == ("flakes", "It passed only once: No.")


async def test_lost_tests_are_no_fault_of_the_problem(problem):
    with pytest.raises(MissingTests):
        await faults_of(ScriptedGrader(MissingTests("Gone.")), problem)
