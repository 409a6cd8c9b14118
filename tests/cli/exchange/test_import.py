import gzip
import json

import pytest

from tests.support.in_process import evalmill
from tests.support.needs import shared_file


def result(base, plus, **more):
    return {"solution": "def f(): ...", "base_status": base, "plus_status": plus, **more}


DOCUMENT = {
    "date": "2025-01-25 19:24",
    "hash": "0" * 32,
    "eval": {
        "HumanEval/10": [result("fail", "pass"), result("timeout", "timeout")],
        "HumanEval/2": [result("pass", "pass"), result("pass", "fail", plus_fail_tests=[[[7]]])],
    },
}
TEXT = json.dumps(DOCUMENT)


def imported(tmp_path, content):
    path = tmp_path / "model_eval_results.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return json.loads(evalmill("import", path, "--out", tmp_path / "a.db", "--json").stdout)


def scores(cell, k=1):
    return [round(cell["baseline"][suite][f"pass@{k}"]["mean"], 3) for suite in ("base", "plus")]


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("humaneval-qwen2.5-1.5b", {1: [0.432, 0.386], 10: [0.756, 0.713]}),
        ("humaneval-llama3.1-8b", {1: [0.695, 0.628]}),
        ("mbpp-deepseek-6.7b-tuned", {1: [0.751, 0.638]}),
    ],
)
def test_published_verdicts_give_the_published_figures(tmp_path, name, published):
    content = shared_file(f"data/samples/{name}.results.json").read_bytes()
    (cell,) = imported(tmp_path, content)["cells"]
    assert {k: scores(cell, k) for k in published} == published
    assert cell["caveats"] == []


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        json.dumps(DOCUMENT, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode(), mtime=0),
        TEXT.replace("[[[7]]]", f"[[NaN, {'9' * 5000}]]"),
        TEXT.replace("def f", "\\ud800"),
    ],
    ids=["plain", "windows", "utf-16", "gzip", "huge-input", "lone-surrogate"],
)
def test_plus_needs_base_too_however_the_file_was_saved(tmp_path, content):
    (cell,) = imported(tmp_path, content)["cells"]
    assert scores(cell) == [0.5, 0.25]
    assert (cell["label"], cell["benchmark"]) == ("model", "humaneval+")
    assert cell["outcomes"]["baseline"] == {"rejected": 2, "passed": 1, "timeout": 1}
    assert "Covers 2 of the 164 problems" in cell["caveats"][0]
    assert cell["spend"]["baseline"]["per_run"] == {"tokens": None, "cost": None, "seconds": None}


def test_the_failing_input_shows_in_the_trace(tmp_path):
    imported(tmp_path, TEXT)
    words = evalmill("show", tmp_path / "a.db", "2").words
    assert "EvalPlus gave the plus tests the status fail, on [[7]]" in words


def test_the_older_layout_is_read(tmp_path):
    base, plus = [["success", [1]], ["success", [1]]], [["success", [1]], ["timed out", []]]
    old = {"eval": {"HumanEval/0": {"nfiles": 2, "base": base, "plus": plus}}}
    assert scores(imported(tmp_path, json.dumps(old))["cells"][0]) == [1, 0.5]


def test_several_files_become_cells_named_for_their_folders(tmp_path):
    paths = [tmp_path / name / "eval_results.json" for name in ("small", "large")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(TEXT)
    evalmill("import", *paths, "--out", tmp_path / "a.db")
    assert "large against small" in evalmill("compare", tmp_path / "a.db").words


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (TEXT[:90], "If it was cut short"),
        ('{"task_id": "T/0", "solution": ""}\n' * 2, "Grade it with `evalmill grade "),
        ("[]", 'has no "eval" object'),
        ('{"eval": {"T/0": []}}', "holds no results"),
        ('{"eval": {"T/0": 3}}', "T/0: expected a list of results"),
        ('{"eval": {"T/0": ["pass"]}}', "T/0, sample 0: expected an object"),
        (TEXT.replace("HumanEval/10", "HumanEval/2"), "has HumanEval/2 twice"),
        (TEXT.replace("HumanEval/10", "\\ud800"), "An id must be printable"),
        (TEXT.replace('"timeout"', '"slow"'), "HumanEval/10, sample 1: base_status must be"),
        (json.dumps({"eval": {"T/0": [result("pass", None)]}}), "--base-only"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, message):
    path = tmp_path / "results.json"
    path.write_text(content)
    assert message in evalmill("import", path, "--out", tmp_path / "a.db", status=2).stderr
    assert list(tmp_path.iterdir()) == [path]


def test_an_existing_sweep_file_is_kept(tmp_path):
    imported(tmp_path, TEXT)
    again = ("import", tmp_path / "model_eval_results.json", "--out", tmp_path / "a.db")
    assert "already exists" in evalmill(*again, status=2).stderr
