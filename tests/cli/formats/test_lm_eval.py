import gzip
import json

import pytest

from tests.support.other_tools import BODY, PROMPT, RIGHT, jsonl, lm_eval_row, lm_eval_run

MBPP = {"text": "Add the digits.", "code": "", "test_list": ["assert digit_sum(12) == 3"]}
MBPP_PLUS = {"prompt": "Add.", "test_list": MBPP["test_list"], "source_file": "", "test": "..."}


@pytest.mark.parametrize(
    ("task", "row", "problem", "benchmark", "tier", "graded_with"),
    [
        ("humaneval", {}, "HumanEval/3", "humaneval", "plus", ""),
        ("humaneval_instruct", {}, "HumanEval/3", "humaneval", "plus", ""),
        ("humaneval_plus", {}, "HumanEval/3", "humaneval+", "plus", ""),
        ("x", {"target": "def assertion(a): ."}, "HumanEval/3", "humaneval+", "plus", ""),
        ("mbpp", {"doc": MBPP}, "11", "mbpp", "base", "mbpp"),
        ("mbpp_plus", {"doc": MBPP_PLUS}, "Mbpp/11", "mbppplus-asserts", "base", "mbpp+"),
    ],
)
def test_verdicts_are_filed_under_the_tests_that_made_them(
    tmp_path, made, read, task, row, problem, benchmark, tier, graded_with
):
    given, metric = (11, "pass_at_1") if "doc" in row else (problem, "pass@1")
    path = lm_eval_run(tmp_path / "out", task, lm_eval_row(given, [RIGHT], metric=metric, **row))
    cell = made("import", path).cell
    assert (cell.problems, cell.benchmark, cell.tiers) == ((problem,), benchmark, (tier,))
    assert (cell.row, cell.label, cell.column) == ("org/coder", "org/coder", benchmark)
    assert any("original asserts" in note for note in cell.benchmark_notes) == (task == "mbpp_plus")
    found = read(path)
    assert (found.task.grade_with, found.each[0].continues) == (graded_with, "doc" not in row)


def test_none_or_all_of_the_repeats_is_a_verdict_on_each(tmp_path, made):
    rows = lm_eval_row("HumanEval/0", ["a", "b"]), lm_eval_row("HumanEval/1", ["c", "d"], 0.0)
    done = made("import", jsonl(tmp_path / "a.jsonl", *rows))
    assert done.kinds == ["passed", "passed", "rejected", "rejected"]
    assert (done.attempts[1].reply.text, done.attempts[1].code) == ("b", f"{PROMPT}b")


@pytest.mark.parametrize(
    "more",
    [{"share": 0.5}, {"metric": "pass@2"}, {"metric": "bypass"}, {"filtered_resps": ["a"]}],
    ids=["a-share", "humaneval_64", "predict-only", "only-the-first-tested"],
)
def test_what_is_no_verdict_on_each_reply_is_left_to_grade(tmp_path, refusal, read, more):
    jsonl(tmp_path / "a b.jsonl", lm_eval_row("HumanEval/0", ["a", "b"], **more))
    assert "`evalmill grade 'a b.jsonl'`" in refusal("import", "a b.jsonl")
    assert [each.reply.text for each in read("a b.jsonl").each] == ["a", "b"]


@pytest.mark.parametrize(
    ("task_id", "texts", "continues"),
    [
        ("HumanEval/3", {"resps": [[RIGHT]]}, True),
        ("Starter/6", {"resps": [[f"\n{BODY}"]]}, True),
        ("Starter/6", {"resps": [RIGHT]}, False),
        ("Starter/6", {"filtered_resps": [[RIGHT]]}, False),
    ],
)
def test_a_row_with_only_what_is_needed_is_read(tmp_path, made, read, task_id, texts, continues):
    path = jsonl(tmp_path / "a.jsonl", {"doc": {"task_id": task_id}, **texts, "pass@1": 1.0})
    assert [each.continues for each in read(path).each] == [continues]
    (attempt,) = made("import", path).attempts
    assert (attempt.grade.plus, bool(attempt.prompt)) == (True, continues)


@pytest.mark.parametrize("names", [("first", "second"), (None, None)])
def test_a_second_filter_adds_no_samples(tmp_path, read, names):
    rows = [lm_eval_row(f"T/{n}", ["a", "a"], filter=name) for name in names for n in (0, 1)]
    found = read(jsonl(tmp_path / "a.jsonl", *rows))
    assert [each.task_id for each in found.each] == ["T/0", "T/0", "T/1", "T/1"]


def test_an_old_releases_array_is_read_however_it_was_saved(tmp_path, read):
    text = json.dumps([lm_eval_row("HumanEval/0", ["é"])], indent=2, sort_keys=True)
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")))
    assert [each.reply.text for each in read("a.gz").each] == ["é"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lm_eval_row(11, ["a"], doc=MBPP), "it is of mbpp, and earlier lines are of humaneval"),
        (lm_eval_row(None, ["a"]), 'its "doc" has no "task_id"'),
        (lm_eval_row("HumanEval/1", [["-1.5", "False"]]), '"resps" must be the texts'),
    ],
)
def test_a_bad_row_is_named(tmp_path, refusal, row, message):
    path = jsonl(tmp_path / "a.jsonl", lm_eval_row("HumanEval/0", ["a"]), row)
    assert f"line 2: {message}" in refusal("import", path)


def test_numbers_are_not_taken_for_another_benchmarks(tmp_path, refusal):
    path = jsonl(tmp_path / "a.jsonl", lm_eval_row(11, [RIGHT], doc=MBPP))
    assert "problems of mbpp, not of starter" in refusal("grade", path, "--benchmark", "starter")


@pytest.mark.slow
def test_replies_are_graded_here_from_the_file_and_from_its_import(tmp_path, made):
    replies = [BODY, f"{BODY}```\nThat adds them up.", "    return -1\n", ""]
    path = lm_eval_run(tmp_path / "out", "starter", lm_eval_row("Starter/6", replies, 0.0))
    imported = made("import", path)
    assert imported.kinds == ["rejected"] * 4
    for graded in (made("grade", path), made("grade", imported.path)):
        assert graded.kinds == ["passed", "passed", "wrong_answer", "no_code"]
        assert graded.cell.row == "org/coder"
