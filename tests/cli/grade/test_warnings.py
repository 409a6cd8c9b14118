"""Warnings from real grades, whose reasons they read."""

import json

import pytest

from tests.support.made_replies import answered, results_of
from tests.support.made_sweeps import evalmill, report_json
from tests.support.made_sweeps import save as save_sweep
from tests.support.needs import shared_file

pytestmark = pytest.mark.slow


def warnings(*arguments):
    (cell,) = json.loads(evalmill("grade", *arguments, "--json").stdout)["cells"]
    return {each["code"]: each for each in cell["warnings"]}


def test_grade_leads_with_them_with_or_without_a_file(save, grade, datasets):
    replies = [
        "import pandas\ndef add(x, y):\n    return pandas.Series([x, y]).sum()",
        "def add(x, y):\n    from scipy import special\n    return special.add(x, y)",
        "```pythonĊdefĠadd(x,Ġy):ĊĠĠĠĠreturnĠxĠ+ĠyĊ```",
        "<think>I could write",
    ]
    samples = save(*({"task_id": "HumanEval/53", "solution": each} for each in replies))
    found = warnings(samples)
    assert list(found) == ["unfinished_reasoning", "undecoded_tokens", "missing_package"]
    assert found["missing_package"]["message"].endswith("pandas (1), scipy (1).")
    assert grade(samples, "--out", "a.db").out.split()[:2] == ["samples", "Warning,"]
    assert report_json("a.db")["cells"][0]["warnings"] == list(found.values())


@pytest.mark.parametrize(
    ("text", "stop", "cut"),
    [
        ("```python\nimport math", "\n\n", True),
        ("```python\ndef add(x, y):", "\n    #", True),
        ("```python\ndef add(x, y):\n    return sum([x,", "\n\n", True),
        ("```python\ndef helper(x):\n    return x\n", "\ndef", True),
        ("```python\ndef add(x, y):\n    z = (x + y\n    return z", "\n```\n", False),
        ("```python\ndef add(x, y):\n    return x - y", "\n```\n", False),
    ],
)
def test_a_stop_string_is_not_blamed_for_the_models_own_slip(tmp_path, datasets, text, stop, cut):
    fields = {"benchmark": "humaneval+", "benchmark_digest": "", "problems": ("HumanEval/53",)}
    results = results_of([[answered(text, stopped_by=stop)]], {"stop": [stop]}, **fields)
    assert list(warnings(save_sweep(tmp_path / "a.db", results))) == ["cut_by_stop"] * cut


@pytest.mark.parametrize(
    ("samples", "benchmark"),
    [
        ("samples/humaneval-llama3.1-8b.raw.jsonl", "HumanEvalPlus.jsonl.gz"),
        ("livecodebench/mirothinker-1.7-mini.eval_all.json.gz", "livecodebench/problems.jsonl.gz"),
    ],
)
def test_a_published_set_is_graded_with_none(samples, benchmark):
    assert not warnings(
        shared_file(f"data/{samples}"), "--benchmark", shared_file(f"data/{benchmark}")
    )
