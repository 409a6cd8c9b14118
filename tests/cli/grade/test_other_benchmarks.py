"""`grade` on LiveCodeBench's and BigCodeBench's layouts, and under each of the rules."""

import json
import shutil

import pytest

from evalmill.benchmarks.store import TestStore
from evalmill_sandbox.environments import ENVIRONMENTS
from tests.support import in_process
from tests.support.kinds_text import ECHO, contest_row, echo_row, fenced
from tests.support.made_sweeps import evalmill, report_json

pytestmark = pytest.mark.slow

# A real process fails the first, and LiveCodeBench's fake streams the second.
EXITS_WITH_1 = "import sys\nprint(input())\nsys.exit(1)"
USES_BUFFER = "import sys\nsys.stdout.buffer.write(sys.stdin.buffer.read())"
WRONG = "print(0)"
FENCE_IN_CODE = "NOTE = '''\n```\n'''\nprint(input())"


@pytest.fixture
def contest(save, monkeypatch):
    tests = [("1\n", "1\n")], [("2\n", "2\n")]
    rows = [
        contest_row("abc1_a", *tests, date="2024-01-01"),
        contest_row("abc2_a", *tests, date="2024-06-01"),
        # Its authors list this one among their errata.
        contest_row("abc350_c", *tests, date="2024-06-01"),
    ]
    path = save(*rows, name="contest.jsonl")
    monkeypatch.setenv("LIVECODEBENCH_OVERRIDE_PATH", str(path))
    return ["--benchmark", path]


def replies(*codes, name="abc2_a"):
    return {"question_id": name, "output_list": list(map(fenced, codes))}


def test_only_a_raw_reply_needs_fences_also_when_graded_again(contest, save, grade):
    samples = save(
        {"question_id": "abc1_a", "output_list": [fenced(ECHO), ECHO], "code_list": [ECHO, ""]},
        {"question_id": "abc1_a", "output_list": [ECHO], "code_list": [ECHO]},
        {"question_id": "abc1_a", "code_list": [ECHO, FENCE_IN_CODE]},
        {"question_id": "abc1_a", "solution": ECHO},
    )
    kinds = ["passed", "no_code", *["passed"] * 4]
    assert grade(samples, *contest, "--out", "authors.db").kinds == kinds
    assert grade("authors.db", "--rules", "fair", "--out", "fair.db").kinds == ["passed"] * 6
    assert grade("fair.db", "--rules", "authors").kinds == kinds


def test_an_imported_file_is_graded_against_the_benchmark_that_it_names(contest, save, grade):
    row = {"question_id": "abc2_a", "output_list": [ECHO, ECHO], "code_list": [ECHO, ""]}
    evalmill("import", save([row | {"graded_list": [False, False]}]), "--out", "imported.db")
    assert grade("imported.db", "--out", "ours.db").kinds == ["passed", "no_code"]
    assert grade("ours.db").kinds == ["passed", "no_code"]
    (cell,) = report_json("ours.db")["cells"]
    assert (cell["tiers"], cell["problems"]["benchmark"]) == (["plus", "base"], 3)


def test_the_rules_decide_only_what_differs_between_them(contest, save, grade):
    samples = save(replies(ECHO, WRONG, EXITS_WITH_1, USES_BUFFER, USES_BUFFER + "\n"))
    before = grade(samples, *contest, "--out", "authors.db")
    assert [each["plus"] for each in before.verdicts] == [True, False, True, False, False]
    done = grade("authors.db", "--rules", "fair", "--out", "fair.db")
    assert [each["plus"] for each in done.verdicts] == [True, False, False, True, True]
    assert "The rules decide 3 of 5 verdicts: 2 passed only under fair rules" in done.out
    change = {"other": "authors", "verdicts": 5, "pass_only_now": 2, "fail_only_now": 1}
    assert report_json("fair.db")["cells"][0]["rule_change"] == change
    assert "The rules decide" not in grade("fair.db").out
    # This flag alone fails every fenced reply, under either rules.
    assert "The rules decide 0 of 5" in grade("authors.db", "--rules", "fair", "--as-is").out


def test_a_problem_in_doubt_is_marked_and_fair_rules_set_it_aside(contest, save, grade):
    samples = save(replies(ECHO), replies(WRONG, name="abc350_c"))
    for rules, score in (("authors", 0.5), ("fair", 1.0)):
        done = grade(samples, *contest, "--rules", rules, "--json")
        assert [bool(each["doubt"]) for each in done.verdicts] == [False, True]
        assert json.loads(done.out)["cells"][0]["baseline"]["plus"]["pass@1"]["mean"] == score


def test_options_choose_the_problems_and_a_sweep_keeps_them(contest, save, grade):
    flags = ["--benchmark", "LiveCodeBench", "--option", "start_date=2024-02-01"]
    old = save(replies(ECHO, name="abc1_a"))
    assert "has no problem 'abc1_a'" in evalmill("grade", old, *flags, status=2).stderr
    grade(save(replies(ECHO)), *flags, "--out", "a.db")
    (cell,) = json.loads(grade("a.db", *flags[:2], "--json").out)["cells"]
    assert cell["settings"]["benchmark"] == {"start_date": "2024-02-01"}
    assert cell["problems"]["benchmark"] == 2
    assert "Add --benchmark" in evalmill("grade", "a.db", *flags[2:], status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["release"], "NAME=VALUE"),
        (["release=v5", "release=v6"], "gives release twice"),
        (["relase=v5"], "relase"),
    ],
)
def test_a_bad_option_is_refused(contest, save, options, message):
    flags = [part for each in options for part in ("--option", each)]
    assert message in evalmill("grade", save(replies(ECHO)), *contest, *flags, status=2).stderr


def test_no_output_replaces_a_named_benchmarks_local_copy(contest, save):
    flags = ["--benchmark", "livecodebench", "--verdicts", contest[1]]
    assert "one of the inputs" in evalmill("grade", save(replies(ECHO)), *flags, status=2).stderr


def test_bigcodebenchs_ids_choose_it_and_its_environment(save, monkeypatch):
    task = {
        "task_id": "BigCodeBench/7",
        "complete_prompt": 'import math\ndef task_func(x):\n    """The root."""\n',
        "instruct_prompt": "Give the root.",
        "code_prompt": "import math\ndef task_func(x):\n",
        "canonical_solution": "    return x\n",
        "entry_point": "task_func",
        "test": "import unittest\nclass TestCases(unittest.TestCase):\n"
        "    def test_root(self):\n        self.assertEqual(task_func(4), 2)\n",
    }
    monkeypatch.setenv("BIGCODEBENCH_OVERRIDE_PATH", str(save(task, name="tasks.jsonl")))
    # The real one takes minutes to build.
    monkeypatch.setitem(ENVIRONMENTS, "bigcodebench", ENVIRONMENTS["python"])
    code = "def task_func(x):\n    return math.sqrt(x)\n"
    samples = save({"task_id": "BigCodeBench/7", "raw_solution": fenced(code)})
    flags = ["--option", "split=instruct", "--out", "a.db", "--json"]
    report = json.loads(in_process.evalmill("grade", samples, *flags).stdout)
    (cell,) = report["cells"]
    assert "sandbox bigcodebench" in report["versions"]
    assert cell["settings"]["benchmark"] == {"split": "instruct"}
    assert (cell["tiers"], cell["outcomes"]["baseline"]) == (["plus"], {"passed": 1})
    assert "reference solution fails" in cell["doubts"]["problems"]["BigCodeBench/7"]
    exported = in_process.evalmill("export", "a.db", "--format", "bigcodebench-results").stdout
    (result,) = json.loads(exported)["eval"]["BigCodeBench/7"]
    assert result["solution"].strip() == f"{task['code_prompt']}\n    pass\n{code}".strip()


def test_exported_rows_have_what_livecodebenchs_scripts_filter_by(contest, save, grade):
    grade(save(replies(ECHO, WRONG)), *contest, "--out", "a.db")
    (row,) = json.loads(evalmill("export", "a.db", "--format", "livecodebench-results").stdout)
    assert (row["platform"], row["difficulty"]) == ("atcoder", "easy")
    assert (row["contest_date"], row["graded_list"]) == ("2024-06-01T00:00:00", [True, False])


def test_large_tests_that_are_gone_stop_it_until_their_benchmark_is_given(
    tmp_path, save, grade, monkeypatch
):
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path / "cache"))
    benchmark = ["--benchmark", save(echo_row(0, length=40_000), name="large.jsonl")]
    done = grade(save({"task_id": "IO/0", "solution": ECHO}), *benchmark, "--out", "a.db", "--json")
    assert (done.kinds, json.loads(done.out)["cells"][0]["tiers"]) == (["passed"], ["plus"])
    shutil.rmtree(TestStore().folder)
    said = evalmill("grade", "a.db", status=2).stderr
    assert "large tests of IO/0" in said
    assert "came from large" in said
    assert grade("a.db", *benchmark, "--task-seconds", 30).kinds == ["passed"]


def test_a_benchmarks_warning_is_given_at_once_and_kept(save, grade):
    problem = {
        "task_id": "Mine/0",
        "prompt": "def same(x):\n",
        "entry_point": "same",
        "canonical_solution": "    return x",
        "base_input": [[4]],
        "plus_inputs": [[5]],
    }
    samples = save({"task_id": "Mine/0", "completion": "    return 4"})
    done = grade(samples, "--benchmark", save(problem, name="mine.jsonl"), "--out", "a.db")
    assert "plus_inputs" in done.err
    assert "plus_inputs" in evalmill("report", "a.db").stdout


def test_a_report_says_when_only_some_problems_have_base_tests(save, grade):
    path = save(echo_row(0, public=1), echo_row(1), name="mixed.jsonl")
    samples = save(*({"task_id": f"IO/{n}", "solution": ECHO} for n in range(2)))
    assert "no base tests for 1 of the 2 problems" in grade(samples, "--benchmark", path).out
