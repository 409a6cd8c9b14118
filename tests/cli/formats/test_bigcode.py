import json

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.errors import InputError

PROBLEMS = load_benchmark("starter").problems
LISTS = [[each.reference, each.prompt + "    return None"] for each in PROBLEMS]


def saved(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.mark.parametrize("part", [slice(None), slice(3), slice(4, 9), slice(11, None)])
def test_the_programs_tell_where_the_file_starts(tmp_path, read, part):
    found = read(saved(tmp_path / "generations.json", LISTS[part]), "starter")
    assert [each.task_id for each in found.each[::2]] == [each.task_id for each in PROBLEMS[part]]


def test_a_file_saved_midway_has_no_samples_of_the_rest(tmp_path, read):
    found = read(saved(tmp_path / "a.json", [[], LISTS[1], None, []]), "starter")
    assert [each.task_id for each in found.each] == ["Starter/1"] * 2


@pytest.mark.parametrize(
    "lists",
    [LISTS[::-1], LISTS[:10] + LISTS[11:], [["    return 1"]] * 11, [*LISTS, ["x"]]],
    ids=["reordered", "one-removed", "no-names", "too-many"],
)
def test_an_order_that_the_programs_do_not_bear_out_is_refused(tmp_path, refusal, lists):
    said = refusal("grade", saved(tmp_path / "a.json", lists), "--benchmark", "starter")
    assert "do not place it in the order of starter" in said


def test_a_list_that_names_no_function_does_not_count_against_the_rest(tmp_path, read):
    found = read(saved(tmp_path / "a.json", [[""], LISTS[4], ["No idea."]]), "starter")
    assert [each.task_id[-1] for each in found.each] == list("3445")


def test_a_whole_file_goes_by_its_order_and_a_body_follows_its_prompt(tmp_path, read):
    lists = [["    return 1", "def other(): ..."]] * len(PROBLEMS)
    found = read(saved(tmp_path / "a.json", lists), "starter")
    expected = [(each.task_id, continues) for each in PROBLEMS for continues in (True, False)]
    assert [(each.task_id, each.continues) for each in found.each] == expected


@pytest.mark.parametrize(
    ("task", "size", "ends"),
    [("mbpp", 500, ["11", "510"]), ("apps-competition", 1000, ["3000", "3999"])],
)
def test_a_whole_numbered_task_is_known_by_its_name(tmp_path, read, task, size, ends):
    found = read(saved(tmp_path / f"generations_{task}.json", [["x"]] * size))
    assert [found.each[0].task_id, found.each[-1].task_id] == ends
    assert found.task.grade_with == task.partition("-")[0]


def test_a_part_of_apps_cannot_be_placed(tmp_path, read):
    with pytest.raises(InputError, match="not the whole of apps-interview"):
        read(saved(tmp_path / "generations_apps-interview.json", [["x"]] * 10))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("benchmark", "text"), [("humaneval+", "prompt"), ("mbpp+", "prompt"), ("mbpp+", "reference")]
)
def test_a_file_with_no_telling_name_finds_its_benchmark(tmp_path, read, datasets, benchmark, text):
    problems = load_benchmark(benchmark).problems[40:100]
    lists = [[getattr(each, text).removeprefix(each.prompt) or each.prompt] for each in problems]
    lists[3] = [f"def {problems[-1].entry_point}(): ..."]
    found = read(saved(tmp_path / "generations.json", lists))
    assert [each.task_id for each in found.each] == [each.task_id for each in problems]


@pytest.mark.parametrize(
    ("more", "model"),
    [
        ({}, "org/coder"),
        ({"save_generations_path": "other.json"}, ""),
        ({"load_generations_path": "generations_starter.json"}, ""),
    ],
)
def test_the_model_is_named_only_by_the_run_that_made_the_file(tmp_path, read, more, model):
    config = {"model": "org/coder", "save_generations_path": "out/generations.json", **more}
    saved(tmp_path / "evaluation_results.json", {"starter": {"pass@1": 0.5}, "config": config})
    assert read(saved(tmp_path / "generations_starter.json", LISTS), "starter").model == model


@pytest.mark.slow
def test_generations_are_graded(tmp_path, made):
    done = made("grade", saved(tmp_path / "a.json", LISTS[5:7]), "--benchmark", "starter")
    assert done.cell.problems == ("Starter/5", "Starter/6")
    assert done.kinds == ["passed", "wrong_answer"] * 2
