"""Thinking through `grade`, `import`, `show` and `export`, and completions through the grader."""

import gzip
import json
import textwrap
from dataclasses import replace

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.languages.thinking import set_apart
from evalmill.reply import Reasoning, Reply
from evalmill.settings import HarnessSettings, ModelSettings
from evalmill.sweepfile import SweepReader, write_sweep
from tests.support import made_sweeps
from tests.support.in_process import evalmill
from tests.support.made_sweeps import make_info, make_results, make_run
from tests.support.needs import shared_file
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import sweep_toml

pytestmark = pytest.mark.slow

PROBLEM = load_benchmark("starter").problems[3]
RIGHT = "```python\ndef clamp(value, low, high):\n    return sorted([value, low, high])[1]\n```"
UNENDED = f"Perhaps\n{RIGHT}\nBut wait"


def sample(solution, **more):
    return {"task_id": PROBLEM.task_id, "solution": solution, **more}


def exported(path, *keys):
    rows = map(json.loads, evalmill("export", path).stdout.splitlines())
    return [tuple(row[key] for key in keys) for row in rows]


def sweep_of(path, replies, **cell):
    run = make_run(PROBLEM.task_id, 0, "w" * len(replies))
    attempts = (replace(each, reply=new) for each, new in zip(run.attempts, replies, strict=True))
    made = replace(make_results(["w"], problems=(PROBLEM.task_id,)).cell, **cell)
    runs = [(1, replace(run, attempts=tuple(attempts)))]
    write_sweep(path, make_info(), [made], runs, {1: [PROBLEM]})
    return path


def test_every_shared_case_gets_its_expected_kind(datasets, grade):
    path = shared_file("cases/replies-reasoning.jsonl")
    cases = list(map(json.loads, path.read_text().splitlines()))
    got = {case["case"]: kind for case, kind in zip(cases, grade(path).kinds, strict=True)}
    assert got == {case["case"]: case["expect"] for case in cases}


def test_every_reference_passes_as_a_completion_stripped_or_not(datasets, save, grade):
    with gzip.open(shared_file("data/HumanEvalPlus.jsonl.gz"), "rt") as file:
        problems = list(map(json.loads, file))
    # The base tests show whether the body is in place, in a fraction of the time.
    light = save(*({**each, "plus_input": each["base_input"]} for each in problems), name="b.jsonl")
    samples = [
        {"task_id": each["task_id"], "completion": damage(each["canonical_solution"])}
        for each in problems
        for damage in (str, str.strip, textwrap.dedent)
    ]
    verdicts = grade(save(*samples), "--benchmark", light).verdicts
    assert len(verdicts) == 164 * 3
    assert [each for each in verdicts if not each["plus"]] == []


def test_samples_keep_their_thinking_and_the_flag_can_be_undone(save, grade):
    closed = f"Easy.\n</think>\n\n{RIGHT}"
    samples = save(
        sample(closed),
        sample(UNENDED),
        sample(UNENDED, finish_reason="length"),
        sample(RIGHT, reasoning=None, reasoning_content="Apart."),
        sample(RIGHT, reasoning="", finish_reason=3),
    )
    strict = ["passed", "no_code", "truncated", "passed", "passed"]
    assert grade(samples, "--thinking", "--out", "a.db").kinds == strict
    assert exported("a.db", "reply", "reasoning", "finish_reason") == [
        (closed, "Easy.", None),
        (UNENDED, UNENDED, None),
        (UNENDED, UNENDED, "length"),
        (RIGHT, "Apart.", None),
        (RIGHT, "", None),
    ]
    assert "Graded with --thinking" in evalmill("report", "a.db").words
    assert grade("a.db").kinds == strict
    assert grade("a.db", "--no-thinking", "--out", "b.db").kinds == ["passed"] * 5
    assert exported("b.db", "reasoning") == [("Easy.",), (None,), (None,), ("Apart.",), ("",)]
    assert "Graded with --thinking" not in evalmill("report", "b.db").words


def test_a_sweeps_mistaken_setting_is_undone_and_its_markers_stay(tmp_path, grade):
    markers = (("<ponder>", "</ponder>"),)
    model = ModelSettings(name="m", thinking=True, reasoning_markers=markers)
    replies = [set_apart(Reply(text), True, markers) for text in (RIGHT, f"<ponder>{UNENDED}")]
    path = sweep_of(tmp_path / "a.db", replies, model=model)
    assert grade(path).kinds == ["no_code", "no_code"]
    assert grade(path, "--no-thinking", "--out", "b.db").kinds == ["passed", "no_code"]
    with SweepReader(tmp_path / "b.db") as reader:
        assert reader.cells()[0].model == model.model_copy(update={"thinking": False})
    assert exported("b.db", "reasoning") == [(None,), (UNENDED,)]


def test_the_flag_does_not_speak_for_a_larger_model_that_repairs(tmp_path, grade):
    harness = HarnessSettings(max_attempts=2, repair={"name": "escalate", "model": "big"})
    helpers = {"big": ModelSettings(name="big")}
    path = sweep_of(tmp_path / "a.db", [Reply(RIGHT)] * 2, harness=harness, helpers=helpers)
    assert grade(path, "--thinking").kinds == ["no_code", "passed"]


def test_a_sweep_keeps_thinking_out_of_its_grades_and_repairs(tmp_path):
    def script(request):
        return (
            "Secret.</ponder>I give up." if "did not pass" in request.prompt else f"Secret.{RIGHT}"
        )

    settings = 'thinking = true\nreasoning_markers = [["<ponder>", "</ponder>"]]'
    with ScriptedModel(script) as model:
        given = {"top": "limit = 1", "model": settings, "harness": "max_attempts = 3"}
        made_sweeps.evalmill(
            "run", sweep_toml(tmp_path, model.url, samples=1, **given), "--out", "a.db"
        )
    assert exported("a.db", "kind", "reasoning") == [
        ("no_code", f"Secret.{RIGHT}"),
        *[("no_code", "Secret.")] * 2,
    ]
    assert not any("Secret" in request.prompt for request in model.requests)


def test_an_import_keeps_thinking_apart_and_exports_the_reply_as_written(tmp_path):
    reply = f"<think>Easy.</think>{RIGHT}"
    row = {"question_id": "1", "output_list": [reply], "code_list": ["x"], "graded_list": [True]}
    (tmp_path / "eval_all.json").write_text(json.dumps([row]))
    evalmill("import", "eval_all.json", "--out", "a.db")
    assert exported("a.db", "reply", "reasoning") == [(reply, "Easy.")]
    [back] = json.loads(evalmill("export", "a.db", "--format", "livecodebench-results").stdout)
    assert back["output_list"] == [reply]


def test_show_folds_the_thinking_and_export_has_it(tmp_path):
    thoughts = [
        Reasoning("<think>=Secret\x1b[2J</think>", 1200, estimated=True, inline=True),
        Reasoning("", 300),
        Reasoning("On and on", closed=False),
        Reasoning("<think>\n\n</think>", 4, inline=True),
    ]
    path = sweep_of(tmp_path / "a.db", [Reply(RIGHT, reasoning=each) for each in thoughts])
    folded = evalmill("show", path, PROBLEM.task_id)
    assert [line.strip() for line in folded.stdout.splitlines() if "thinking" in line] == [
        "thinking  1,200 tokens (estimated) · --thinking shows it",
        "thinking  300 tokens · the server kept its text",
        "thinking  9 characters · never ended · --thinking shows it",
    ]
    assert "Secret" not in folded.stdout
    assert r"=Secret\x1b[2J" in evalmill("show", path, PROBLEM.task_id, "--thinking").stdout
    table = evalmill("export", path, "--format", "csv").stdout
    assert ",doubt,reasoning,reasoning_tokens,label,step," in table.splitlines()[0]
    assert r",'=Secret\x1b[2J,1200" in table
