import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.in_process import evalmill
from tests.support.made_sweeps import make_results, save
from tests.support.other_tools import (
    DATE,
    batch_line,
    chat,
    inspect_log,
    inspect_sample,
    jsonl,
    lm_eval_row,
    lm_eval_run,
)

RESULTS = {"eval": {"T/0": [{"solution": "", "base_status": "pass", "plus_status": "pass"}]}}
PROBLEM = {"task_id": "T/0", "prompt": "def f():\n", "entry_point": "f", "test": "assert f()"}
READERS = ["report", "compare", "show", "export"]
# How to make each kind of file, the commands that do not take it, and the first that they name.
FILES = {
    "samples": (
        lambda path: jsonl(path, *[{"task_id": "T/0", "completion": ""}] * 2),
        ["import", "run", "check", *READERS],
        "grade",
    ),
    "results": (lambda path: jsonl(path, RESULTS), ["grade", "run", *READERS], "import"),
    "sweep": (lambda path: save(path, make_results(["P"])), ["import", "run", "check"], "report"),
    "toml": (
        lambda path: path.write_text('# Mine\nbenchmark = "starter"\n[model]\nname = "m"\n'),
        ["grade", "import", "check", *READERS],
        "run",
    ),
    "benchmark": (lambda path: jsonl(path, PROBLEM), ["grade", "import", "run", "report"], "grade"),
    "lm-eval": (lambda path: jsonl(path, lm_eval_row("T/0", [""])), ["run", "report"], "import"),
    "inspect": (lambda path: inspect_log(path, inspect_sample(1, "")), ["run", "show"], "import"),
    "bigcode": (lambda path: jsonl(path, [["x"], ["y"]]), ["import", "report"], "grade"),
    "batch": (lambda path: jsonl(path, batch_line("T/0", chat(""))), ["import", "rerun"], "grade"),
}


def named_in(said):
    """The commands to paste, which come after the one that was typed."""
    return [shlex.split(line) for line in re.findall(r"`evalmill (\w+ [^`]+)`", said)]


@pytest.mark.parametrize(
    ("kind", "command"), [(kind, command) for kind in FILES for command in FILES[kind][1]]
)
def test_a_file_given_to_the_wrong_command_names_the_right_one(refusal, kind, command):
    make, _, right = FILES[kind]
    make(path := Path("it's $my file"))
    first, *_ = named_in(refusal(command, path, *["T/0"] * (command == "show")))
    assert first[0] == right
    assert str(path) in first


def test_the_command_that_is_named_works_on_a_name_like_a_flag(refusal):
    jsonl(Path("-r.json"), RESULTS)
    save(Path("a.db"), make_results(["P"]))
    (line,) = named_in(refusal("compare", "a.db", "./-r.json"))
    assert "pass@1" in evalmill(*line).words


@pytest.mark.parametrize("command", ["grade", "import", "report"])
def test_a_file_of_totals_names_the_file_of_replies(refusal, command):
    samples = lm_eval_run(Path("out"), "humaneval", lm_eval_row("HumanEval/0", [""]))
    assert named_in(refusal(command, f"out/results_{DATE}.json")) == [["grade", str(samples)]]
    samples.unlink()
    assert "--log_samples" in refusal(command, f"out/results_{DATE}.json")
    config = {"n_samples": 1, "save_generations_path": "generations.json"}
    jsonl(Path("evaluation_results.json"), {"mbpp": {"pass@1": 0.5}, "config": config})
    jsonl(Path("references_mbpp.json"), ["assert f(1) == 2"])
    assert "--save_generations" in refusal(command, "evaluation_results.json")
    jsonl(Path("generations_mbpp.json"), [["x"]])
    for name in ("evaluation_results.json", "references_mbpp.json"):
        assert named_in(refusal(command, name)) == [["grade", "generations_mbpp.json"]]


@pytest.mark.parametrize("command", ["grade", "import"])
def test_a_batchs_input_and_a_folder_of_logs_say_what_to_give(refusal, command):
    request = {"custom_id": "T/0", "method": "POST", "url": "/v1/responses", "body": {}}
    assert "Send it to the batch API" in refusal(command, jsonl(Path("in.jsonl"), request))
    samples = lm_eval_run(Path("out"), "humaneval", lm_eval_row("HumanEval/0", [""]))
    assert named_in(refusal(command, "out"))[0][:2] == [command, str(samples)]


def test_another_fault_keeps_its_own_message(refusal):
    path = jsonl(Path("a.jsonl"), {**PROBLEM, "solution": "x"})
    assert "does not tell its benchmark" in refusal("grade", path)
    path.write_text(json.dumps({"note": '{"eval": 1, "completion": 2}'}))
    assert "is not a sweep file" in refusal("report", path)
