import gzip
import json
import math

import pytest

from evalmill.benchmarks import samples
from evalmill.benchmarks.matching import Matcher
from evalmill.benchmarks.samples import read_samples
from evalmill.errors import InputError


def read(path):
    return [(each.task_id, each.reply, each.continues) for each in read_samples(path)]


def saved(folder, *lines):
    path = folder / "samples.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_solution_comes_before_a_completion_and_other_fields_are_ignored(tmp_path):
    path = saved(
        tmp_path,
        {"task_id": "A/0", "solution": "s", "completion": "c", "logprobs": [1]},
        {"task_id": "A/0", "solution": None, "completion": "c"},
        {"task_id": 2, "solution": ""},
    )
    expected = [("A/0", "s", False), ("A/0", "c", True), ("2", "", False)]
    assert read(path) == expected
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        *(({"solution": empty, "completion": "c"}, ("c", True)) for empty in ("", " \n", math.nan)),
        ({"solution": "", "completion": "", "raw_solution": "r"}, ("r", False)),
        ({"completion": "", "output_list": ["o"]}, ("o", False)),
        ({"output_list": [""], "code_list": ["c"]}, ("c", False)),
        ({"code_list": [], "gen_solutions": ["g"]}, ("g", False)),
        ({"question_id": "7", "task_id": "", "solution": "s"}, ("s", False)),
        ({"solution": "", "completion": ""}, ("", False)),
        ({"gen_solutions": [""], "solutions": ["the reference"]}, ("", False)),
    ],
)
def test_an_empty_field_hides_no_answer_and_borrows_no_reference(tmp_path, fields, expected):
    assert read(saved(tmp_path, {"task_id": "7", **fields})) == [("7", *expected)]


FENCED = "Here:\n```python\nx\n```"


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"question_id": "7", "output_list": [FENCED, "no idea"], "code_list": ["x", ""]},
            [(FENCED, False), ("no idea", False)],
        ),
        ({"question_id": 7, "output_list": ["x\n"], "code_list": ["x"]}, [("x\n", True)]),
        ({"question_id": "7", "output_list": ["x", None]}, [("x", False), ("", False)]),
        ({"question_id": "7", "code_list": ["x", "y"]}, [("x", True), ("y", True)]),
        ({"question_id": "7", "output_list": [], "code_list": ["x"]}, [("x", True)]),
        ({"id": 0, "task_id": "7", "solution": "x", "raw_solution": FENCED}, [("x", True)]),
        ({"id": "7", "solution": FENCED}, [(FENCED, False)]),
        ({"task_id": None, "id": "7", "raw_solution": "x"}, [("x", False)]),
        ({"problem_id": 7.0, "solutions": '["x", "y"]'}, [("x", True), ("y", True)]),
        ({"problem_id": 7, "solutions": '["x"]', "gen_solutions": [{"code": "y"}]}, [("y", True)]),
        ({"7": ["x", "y"]}, [("x", True), ("y", True)]),
        ({"7": "x"}, [("x", True)]),
    ],
)
def test_each_benchmarks_own_layout_is_read(tmp_path, row, expected):
    found = list(read_samples(saved(tmp_path, row)))
    assert [(each.reply, each.extracted) for each in found] == expected
    assert {(each.task_id, each.continues) for each in found} == {("7", False)}


def test_an_array_on_one_line_may_be_longer_than_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "MAX_SAMPLE_BYTES", 10)
    assert len(read(saved(tmp_path, [{"id": 1, "code_list": ["a" * 10] * 3}]))) == 3


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for name in ("A_10/0.py", "A_2/10.py", "A_2/9.py", "A_2/notes.txt", "A_2/._9.py", "top.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert [reply for _, reply, _ in read(tmp_path)] == ["A_2/9.py", "A_2/10.py", "A_10/0.py"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"solution": ""}, '"task_id" is missing'),
        ({"task_id": "A/0", "code": ""}, 'it needs a string under "solution"'),
        ({"task_id": "A/0", "completion": ["a", "b"]}, '"completion" must be a string'),
        ({"task_id": "A/0", "solution": "a" * (samples.MAX_SAMPLE_BYTES + 1)}, "it is longer than"),
        ({"id": 1, "code_list": "print(1)"}, '"code_list" must be a list of strings'),
        ({"question_id": 1.5, "code_list": []}, '"question_id" must be a string'),
        ({"id": 1, "code_list": [1]}, '"code_list" must be a list of strings'),
        ({"id": 1, "code_list": ["a"], "output_list": ["a", "b"]}, ".* lists of one length"),
    ],
)
def test_a_bad_sample_is_named_by_its_line(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 2: {message}"):
        read(saved(tmp_path, {"task_id": "A/0", "solution": ""}, line))


def test_no_samples_and_too_many_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no samples"):
        read(tmp_path)
    with pytest.raises(InputError, match="is empty"):
        read(saved(tmp_path))
    monkeypatch.setattr(samples, "MAX_SAMPLES", 2)
    with pytest.raises(InputError, match="more than the limit of 2 samples"):
        read(saved(tmp_path, *[{"task_id": "A/0", "solution": ""}] * 3))


@pytest.mark.parametrize("spelling", ["Starter/3", "Starter_3", "starter/3", "3"])
def test_an_id_is_matched_however_it_is_spelled(spelling):
    assert Matcher(["starter"]).match(spelling)[1] == "Starter/3"


def test_a_bare_number_must_fit_just_one_problem(datasets):
    assert Matcher(["starter", "humaneval+"]).match("3") is None
    unnamed = Matcher([])
    assert unnamed.match("Starter/3")[0].name == "starter"
    assert unnamed.match("3") is None


@pytest.mark.parametrize(
    ("benchmarks", "task_id", "advice"),
    [
        (["starter"], "Mbpp/2", "add --benchmark mbpp+"),
        (["starter"], "Startr/11", "The nearest is 'Starter/11'"),
        ([], "Mine/1", "Name it with --benchmark"),
    ],
)
def test_an_unknown_id_gets_advice(benchmarks, task_id, advice):
    message = str(Matcher(benchmarks).unknown(task_id, "file, line 7"))
    assert "line 7" in message
    assert advice in message
