"""The control is worked out from first attempts. Here a sweep really does ask again."""

import json
import random
import re

import pytest

from tests.support.made_sweeps import evalmill, report_json
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

PROBLEMS, SAMPLES, ATTEMPTS = 30, 20, 3
RIGHT, SUBTLY_WRONG, HALF_RIGHT, RAISES = "x", "x if x < 2 else 0", "0", "1 / 0"
SWEEP = f"""
benchmark = "identity.jsonl"
samples = {SAMPLES}
[model]
name = "scripted"
url = "URL"
temperature = 0.8
[harness]
max_attempts = {ATTEMPTS}
repair = "resample"
"""


def problem(number):
    return {
        "task_id": f"T/{number}",
        "prompt": f'def f(x):\n    """Problem {number}: return x."""\n',
        "entry_point": "f",
        "canonical_solution": "    return x\n",
        "base_input": [[0], [1]],
        "plus_input": [[5]],
    }


def chances(number):
    """Of a right answer, and of one that passes only the base tests."""
    return 0.1 + 0.1 * (number % 5), 0.15 * (number % 2)


def reply(request):
    right, subtle = chances(int(re.search(r"Problem (\d+)", request.prompt)[1]))
    weights = [right, subtle, *[(1 - right - subtle) / 2] * 2]
    (body,) = random.Random(request.seed).choices(
        [RIGHT, SUBTLY_WRONG, HALF_RIGHT, RAISES], weights
    )
    return f"```python\ndef f(x):\n    return {body}\n```"


def true_score(right, subtle):
    accepted = right + subtle
    return right / accepted * (1 - (1 - accepted) ** ATTEMPTS)


def test_the_control_agrees_with_a_sweep_that_resamples(tmp_path):
    need_program("bwrap")
    lines = [json.dumps(problem(number)) + "\n" for number in range(PROBLEMS)]
    (tmp_path / "identity.jsonl").write_text("".join(lines))
    with ScriptedModel(reply) as model:
        (tmp_path / "sweep.toml").write_text(SWEEP.replace("URL", model.url))
        evalmill("run", tmp_path / "sweep.toml", "--out", tmp_path / "a.db", "--sandbox", "local")
    (cell,) = report_json(tmp_path / "a.db")["cells"]
    control = cell["resampling"]

    assert cell["runs"]["done"] == PROBLEMS * SAMPLES
    assert cell["gain"]["plus"]["mean"] > 0.2
    assert "and it makes no detectable difference" in cell["conclusion"]
    for suite in ("base", "plus"):
        gain = control["gain"][suite]
        assert abs(gain["mean"]) < min(2 * gain["se"], 0.04)
    truth = sum(true_score(*chances(number)) for number in range(PROBLEMS)) / PROBLEMS
    assert control["score"]["plus"]["mean"] == pytest.approx(truth, abs=0.06)
    assert control["tokens"]["resampling"] == pytest.approx(control["tokens"]["repair"], rel=0.05)
