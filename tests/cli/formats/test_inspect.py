import json
import struct
import zipfile

import pytest

from evalmill_cli.exchange import importer
from evalmill_cli.formats import inspect_archive
from tests.support.other_tools import BODY, PROMPT, RIGHT, WRONG, inspect_log, inspect_sample

THOUGHT = [{"type": "reasoning", "reasoning": WRONG}, {"type": "text", "text": RIGHT}]
SAMPLES = [
    inspect_sample("Starter/6", THOUGHT, metadata={"difficulty": "easy"}),
    inspect_sample("Starter/6", WRONG, "I", epoch=2),
    inspect_sample("Starter/6", "def digit_sum(", "I", epoch=3, stop_reason="max_tokens"),
    inspect_sample("Starter/6", "", "I", epoch=4, error={"message": "The sandbox died."}),
]


@pytest.mark.parametrize(
    ("name", "method"), [("a.eval", None), ("a.eval", zipfile.ZIP_DEFLATED), ("a.json", None)]
)
def test_epochs_are_samples_and_an_error_is_a_failed_run(tmp_path, made, name, method):
    done = made("import", inspect_log(tmp_path / name, *SAMPLES, method=method))
    assert done.kinds == ["passed", "rejected", "truncated"]
    assert [(each.sample, each.detail) for each in done.failures] == [(3, "The sandbox died.")]
    reply = done.attempts[0].reply
    assert (reply.text, reply.reasoning.text, reply.usage.tokens) == (RIGHT, WRONG, 60)
    assert (done.cell.row, done.cell.tags) == ("vllm/coder", {"difficulty": ("easy",)})
    assert "1 failed" in done.said


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"stop_reason": "content_filter"}, "withheld"),
        ({"output": {"choices": []}, "limit": {"type": "time"}}, "aborted"),
        ({"invalidation": {"author": "me"}}, "aborted"),
        ({"output": {"choices": [{"stop_reason": "model_length"}]}}, "context_overflow"),
    ],
)
def test_what_the_model_did_not_answer_is_never_wrong(tmp_path, made, more, cause):
    samples = inspect_sample(1, RIGHT), inspect_sample(2, "", "I", **more)
    done = made("import", inspect_log(tmp_path / "a.eval", *samples))
    assert (done.kinds, [each.cause for each in done.failures]) == (["passed"], [cause])


def test_a_killed_run_lacks_its_last_samples_and_a_retried_one_counts_once(tmp_path, made):
    samples = inspect_sample(1, "", error={"message": "429"}), inspect_sample(1, RIGHT)
    plan = {"dataset": {"sample_ids": [1, 2]}, "config": {"epochs": 2}}
    done = made("import", inspect_log(tmp_path / "a.eval", *samples, status="started", **plan))
    assert done.kinds == ["passed"]
    assert [(each.problem, each.sample) for each in done.failures] == [("1", 1), ("2", 0), ("2", 1)]


@pytest.mark.parametrize(
    ("task", "given", "problem", "benchmark"),
    [
        ("humaneval", "HumanEval/7", "HumanEval/7", "humaneval"),
        ("mbpp", 11, "11", "sanitized-mbpp"),
        ("bigcodebench", 7, "BigCodeBench/7", "bigcodebench"),
        ("apps", 7, "7", "inspect-apps"),
    ],
)
def test_the_tasks_of_inspect_evals_are_known(tmp_path, made, task, given, problem, benchmark):
    path = inspect_log(tmp_path / "a.eval", inspect_sample(given, ""), task=f"inspect_evals/{task}")
    cell = made("import", path).cell
    assert (cell.problems, cell.benchmark) == ((problem,), benchmark)


def test_a_log_with_only_what_is_needed_is_read(tmp_path, made, read):
    sample = {"id": "Starter/6", "output": {"completion": BODY}, "scores": {"s": {"value": "C"}}}
    spec = {"task": "humaneval", "dataset": {"sample_ids": ["Starter/6"]}}
    (tmp_path / "a.json").write_text(json.dumps({"eval": spec, "samples": [sample]}))
    found = read("a.json")
    assert [(each.reply.text, each.continues) for each in found.each] == [(BODY, True)]
    assert not found.task.grade_with
    assert made("import", "a.json").kinds == ["passed"]


def test_inspects_own_numbers_are_not_taken_for_the_problems(tmp_path, made, refusal):
    path = inspect_log(tmp_path / "a.eval", inspect_sample(1, RIGHT), inspect_sample(2, RIGHT))
    assert "numbers its samples from 1" in refusal("grade", path, "--benchmark", "starter")
    named = inspect_sample(1, RIGHT, metadata={"task_id": "Starter/6"})
    plan = {"dataset": {"sample_ids": [1, 2]}, "config": {"epochs": 2}}
    done = made("import", inspect_log(path, named, status="cancelled", **plan))
    assert (done.cell.problems, len(done.failures)) == (("Starter/6",), 1)


def test_its_apps_is_not_graded_by_tests_that_it_was_not_written_for(tmp_path, refusal):
    inspect_log(tmp_path / "a.eval", inspect_sample(7, ""), task="inspect_evals/apps")
    assert "`evalmill import a.eval --out a.db`" in refusal("grade", "a.eval")


@pytest.mark.parametrize(
    "scores", [{}, {"s": {"value": "P"}}, {"s": {"value": [1]}}, {k: {"value": 1} for k in "ab"}]
)
def test_a_log_without_verdicts_is_left_to_grade(tmp_path, refusal, scores):
    inspect_log(tmp_path / "a.eval", inspect_sample(7, "", scores=scores))
    assert "`evalmill grade a.eval`" in refusal("import", "a.eval")


def test_a_log_with_nothing_to_read_says_why(tmp_path, refusal):
    assert "has no samples" in refusal("import", inspect_log(tmp_path / "a.eval"))
    path = inspect_log(tmp_path / "a.eval", SAMPLES[3])
    assert "only 1 failed request. The first says: The sandbox died" in refusal("grade", path)
    path.write_bytes(path.read_bytes()[:-30])
    assert "damaged or incomplete" in refusal("import", path)


def test_an_archive_unpacks_only_up_to_the_limits(tmp_path, refusal, monkeypatch):
    path = inspect_log(tmp_path / "a.eval", *(inspect_sample(n, " " * 40_000) for n in range(3)))
    monkeypatch.setattr(importer, "MAX_BYTES", 100 << 10)
    assert "unpacks to more than the limit of 100 KiB" in refusal("import", path)
    monkeypatch.setattr(inspect_archive, "MAX_ENTRY_BYTES", 1 << 10)
    assert "unpacks to more than the limit of 1 KiB" in refusal("grade", path)
    packed = bytearray(path.read_bytes())
    # The directory has an entry's unpacked size 22 bytes before its name.
    struct.pack_into("<I", packed, packed.rindex(b"samples/0_") - 22, 500)
    path.write_bytes(packed)
    assert "damaged or incomplete" in refusal("grade", path)


@pytest.mark.slow
def test_replies_are_graded_here(tmp_path, made):
    metadata = {"prompt": PROMPT, "entry_point": "digit_sum"}
    body = inspect_sample("Starter/6", BODY, "I", epoch=5, metadata=metadata)
    done = made("grade", inspect_log(tmp_path / "a.eval", *SAMPLES, body))
    assert done.kinds == ["passed", "wrong_answer", "truncated", "passed"]
    assert [(each.sample, each.cause) for each in done.failures] == [(4, "aborted")]
    assert (done.attempts[0].usage.tokens, done.cell.label) == (60, "vllm/coder")


@pytest.mark.slow
def test_its_mbpp_is_graded_on_the_problems_that_mbpp_plus_kept(tmp_path, made, datasets):
    samples = (inspect_sample(number, "No idea.") for number in (11, 13))
    done = made("grade", inspect_log(tmp_path / "a.eval", *samples, task="inspect_evals/mbpp"))
    assert done.cell.problems == ("Mbpp/11",)
    assert "left out: 1 (13). It is of the sanitized MBPP" in done.said
