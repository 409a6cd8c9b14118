import json

import pytest
from pytest import approx

from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings
from tests.support.in_process import evalmill
from tests.support.made_sweeps import HOSTILE, make_results, save

GOOD, BAD = ["P P"] * 40, ["w w"] * 15 + ["P P"] * 25


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sweep(tmp_path):
    def make(name, *tables, labels="xyz", info=None, **fields):
        cells = [
            make_results(table, id=n, label=labels[n], **{"attempts": 1} | fields)
            for n, table in enumerate(tables)
        ]
        save(tmp_path / name, *cells, **info or {})
        return name

    return make


def compared(*arguments):
    return json.loads(evalmill("compare", *arguments, "--json").stdout)["comparisons"]


def test_only_common_problems_are_paired_and_the_flips_are_listed(sweep):
    a = sweep("a.db", ["P P", "P w", "w w", "P P"])
    b = sweep("b.db", ["P P", "B w", "P P"])
    (found,) = compared(a, b)
    plus = found["plus"]
    assert (plus["a"]["mean"], plus["b"]["mean"]) == approx((1 / 2, 2 / 3))
    assert (plus["difference"]["mean"], plus["difference"]["problems"]) == (approx(1 / 6), 3)
    assert [(f["problem"], f["change"]) for f in plus["flipped"]] == [("T/2", 1), ("T/1", -0.5)]
    assert [flip["problem"] for flip in found["base"]["flipped"]] == ["T/2"]
    assert found["warnings"] == ["Left out: 1 problem that only A has."]
    assert "T/1 1 of 2 0 of 2 -0.500" in evalmill("compare", a, b).words


def test_every_flip_is_named_however_many(sweep):
    words = evalmill("compare", sweep("a.db", ["w"] * 30), sweep("b.db", ["P"] * 30)).words
    assert {f"T/{n}" for n in range(30)} <= {word.rstrip(",.") for word in words.split()}


def test_a_cell_is_named_by_label_number_or_word_even_with_colons(sweep):
    file = sweep("a:b.db", GOOD, BAD, labels=["qwen:7b t=0.2", "qwen:7b t=0.8"])
    for a, b in [("qwen:7b t=0.2", "qwen:7b t=0.8"), ("1", "2"), ("t=0.2", "t=0.8")]:
        (found,) = compared(f"{file}:{a}", f"{file}:{b}")
        assert found["plus"]["difference"]["mean"] == -15 / 40


def test_files_pair_by_label_and_are_corrected_for_the_number_of_pairs(sweep):
    a, b = sweep("a.db", GOOD, BAD, GOOD), sweep("b.db", BAD, BAD, labels="yx")
    found = compared(a, b)
    assert [(each["b"]["label"], each["verdict"]) for each in found] == [
        ("x", "worse"),
        ("y", "no detectable difference"),
    ]
    difference = found[0]["plus"]["difference"]
    assert difference["corrected"]["p_value"] == approx(2 * difference["p_value"])
    assert "a.db:z was not compared" in evalmill("compare", a, b).stderr


@pytest.mark.parametrize("arguments", [["a.db"], ["a.db:x", "a.db"]])
def test_one_cell_meets_each_of_the_others(sweep, arguments):
    sweep("a.db", GOOD, BAD, GOOD)
    pairs = [each["a"]["label"] + each["b"]["label"] for each in compared(*arguments)]
    assert pairs == ["xy", "xz"]


def test_baseline_compares_first_attempts(sweep):
    a, b = sweep("a.db", ["w"] * 5), sweep("b.db", ["wP"] * 5, attempts=2)
    (harness,), (baseline,) = compared(a, b), compared(a, b, "--baseline")
    assert (harness["plus"]["b"]["mean"], baseline["plus"]["b"]["mean"]) == (1, 0)
    assert harness["warnings"] == ["The limits differ: max_attempts is 1 in A and 2 in B."]
    assert baseline["warnings"] == []


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"benchmark_digest": "e"}, "The dataset differs"),
        ({"benchmark_digest": "an-md5"}, "Whether the dataset is the same is unknown"),
        ({"model": ModelSettings(name="m", system="Be brief.")}, "The prompt differs, in system"),
        ({"model": ModelSettings(name="m", max_tokens=9)}, "max_tokens is 768 in A and 9 in B"),
        ({"info": {"grading": GradingSettings(memory_mb=64)}}, "grading.memory_mb is 4096 in A"),
        ({"model": None}, "Whether the prompt is the same is unknown"),
    ],
)
def test_other_differences_are_warned_of(sweep, change, warning):
    (found,) = compared(sweep("a.db", GOOD), sweep("b.db", GOOD, **change))
    (only,) = found["warnings"]
    assert warning in only


def test_other_validators_are_warned_of_only_where_they_decide_a_retry(sweep):
    a = sweep("a.db", GOOD, attempts=2)
    b = sweep("b.db", GOOD, harness=HarnessSettings(max_attempts=2, validators=("syntax",)))
    assert "The validators differ" in compared(a, b)[0]["warnings"][0]
    assert compared(a, b, "--baseline")[0]["warnings"] == []


def test_missing_runs_bound_the_difference(sweep):
    (found,) = compared(sweep("a.db", ["P w", "P P"]), sweep("b.db", ["P", ""], samples=2))
    assert found["plus"]["difference"]["with_missing_runs"] == {"worst": -0.5, "best": 0.25}
    assert any(each.startswith("B: Missing 3 of 4 runs") for each in found["warnings"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.db:q", "b.db"], "a.db has no cell 'q'. Give a label or a number: 1 'x', 2 'y'."),
        (["a.db", "gone.db:1"], "gone.db does not exist"),
        (["a.db", "b.db"], "no problem with a finished run in common"),
        (["b.db"], "No two cells pair up"),
    ],
)
def test_what_cannot_be_paired_is_refused(sweep, arguments, message):
    sweep("a.db", GOOD, BAD)
    sweep("b.db", ["P"], problems=("Other/0",))
    assert message in evalmill("compare", *arguments, status=2).stderr


def test_labels_stay_text(sweep):
    file = sweep("a.db", GOOD, BAD, labels=["x", HOSTILE])
    shown = evalmill("compare", file, "--fail-if-worse", status=5)
    assert "\x1b" not in shown.stdout + shown.stderr
    assert "[bold red]markup" in shown.words
    assert "<script>" not in evalmill("compare", file, "--markdown").stdout
