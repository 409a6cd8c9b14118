from dataclasses import replace
from pathlib import Path

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.reply import Reply
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.records import Stop, cell_key
from evalmill_cli.formats.naming import row_from_name
from tests.support.in_process import report_json
from tests.support.made_sweeps import make_info, make_results, make_run
from tests.support.other_tools import (
    RIGHT,
    WRONG,
    inspect_log,
    inspect_sample,
    jsonl,
    lm_eval_row,
    lm_eval_run,
)


def results(name, task_id="HumanEval/0"):
    result = {"solution": "", "base_status": "pass", "plus_status": "pass"}
    return jsonl(Path(name), {"eval": {task_id: [result]}})


def places(done):
    return [(cell.label, cell.row, cell.column, cell.step) for cell in done.cells]


@pytest.mark.parametrize(
    ("path", "row"),
    [
        ("humaneval-llama.jsonl", "llama"),
        ("llama_mbpp_plus.jsonl", "llama"),
        ("step-100/samples.jsonl", "step-100"),
        ("step-100/humaneval/generations_humaneval.json", "step-100"),
        ("run/mine.jsonl", "mine"),
    ],
)
def test_a_files_name_gives_its_models_row(path, row):
    assert row_from_name(Path(path).stem, jsonl(Path(path))) == row


def test_one_label_serves_all_files_or_each_has_its_own(made, refusal):
    a, b, c = results("a.json"), results("b.json", "Mbpp/2"), results("c.json")
    assert places(made("import", a, b, "--label", "m", "--step", 5)) == [
        ("humaneval+ m", "m", "humaneval+", 5),
        ("mbpp+ m", "m", "mbpp+", 5),
    ]
    assert places(made("import", a, c, "--label", "m", "--step", 0, "--step", 7)) == [
        ("m step=0", "m", "humaneval+", 0),
        ("m step=7", "m", "humaneval+", 7),
    ]
    assert "Give a --label or a --step for each" in refusal("import", a, c, "--label", "m")
    assert "given 2 times, for 3 files" in refusal("import", a, b, c, "--step", 1, "--step", 2)
    assert "printable" in refusal("import", a, "--label", "a\x1b[2J")


def test_two_logs_of_one_model_on_one_benchmark_go_by_their_names(made):
    logs = [inspect_log(Path(name), inspect_sample(1, "")) for name in ("hot.eval", "cold.eval")]
    assert [cell.row for cell in made("import", *logs).cells] == ["hot", "cold"]


def test_a_report_ranks_files_of_different_tools_by_their_models(made):
    ids = [f"HumanEval/{number}" for number in range(20)]
    rows = (lm_eval_row(each, ["x"], float(each < "HumanEval/2")) for each in ids)
    weak = made("import", lm_eval_run(Path("out"), "humaneval", *rows))
    samples = (inspect_sample(each, "x") for each in ids)
    strong = made("import", inspect_log(Path("a.eval"), *samples, task="humaneval"))
    board = report_json(weak.path, strong.path)["leaderboard"]
    assert [(row["label"], row["tied_with_best"]) for row in board] == [
        ("vllm/coder", True),
        ("org/coder", False),
    ]


def test_livecodebenchs_tags_are_kept(made):
    tags = {"platform": "atcoder", "difficulty": "hard", "contest_date": "2024-08-03T00:00:00"}
    rows = [
        {"question_id": 10, "graded_list": [True], **tags},
        {"question_id": 9, "graded_list": [False]},
    ]
    assert made("import", jsonl(Path("a.json"), rows)).cell.tags == {
        "date": ("", "2024-08-03"),
        "difficulty": ("", "hard"),
        "platform": ("", "atcoder"),
    }


@pytest.mark.slow
def test_a_graded_file_keeps_its_place_until_it_is_given_another(made):
    path = jsonl(Path("a.jsonl"), {"task_id": "Starter/6", "solution": RIGHT})
    first = made("grade", path, "--label", "m", "--step", 40)
    assert places(first) == places(made("grade", first.path)) == [("m", "m", "starter", 40)]
    assert places(made("grade", first.path, "--label", "n")) == [("n", "n", "starter", 40)]


@pytest.mark.slow
@pytest.mark.parametrize(("other_reply", "void"), [(WRONG, False), (RIGHT, True)])
def test_a_stop_holds_until_a_grade_that_it_rests_on_changes(made, refusal, other_reply, void):
    problem = replace(load_benchmark("starter").problems[6], tags={"level": "easy"})
    info, runs = make_info(), []
    other = make_results(["w"], problems=(problem.task_id,), id=2, label="b", row="b").cell
    stop = Stop("better", "b", cell_key(info, other), 1.0, 0.1, 1.0, 1)
    cell = replace(other, id=1, label="a", row="a", stops=(stop,))
    for number, letter, text in ((1, "P", RIGHT), (2, "w", other_reply)):
        run = make_run(problem.task_id, 0, letter)
        runs.append((number, replace(run, attempts=(replace(run.attempts[0], reply=Reply(text)),))))
    write_sweep(Path("old"), info, [cell, other], runs, {1: [problem], 2: [problem]})
    again = made("grade", "old").cell
    (kept,) = again.stops
    assert kept == replace(stop, against_key=kept.against_key, regraded=void)
    assert again.tags == {"level": ("easy",)}
    assert "has 2 models or settings" in refusal("grade", "old", "--label", "m")
