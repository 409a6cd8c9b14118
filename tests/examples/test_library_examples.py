"""The examples as a user runs them, against a scripted server."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow


def run(example, model, *arguments, cwd=None):
    command = [
        sys.executable,
        ROOT / "examples" / example,
        "--model",
        "scripted",
        "--url",
        model.url,
    ]
    done = subprocess.run([*command, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.stderr == ""
    return done.returncode, done.stdout


def test_the_json_extractor_counts_with_and_without_the_harness():
    def script(request):
        if "teapot" in request.prompt:
            return "I am a teapot."
        quantity = 1
        if "dozen" in request.prompt and "$.quantity" not in request.prompt:
            quantity = "a dozen"
        order = {"item": "thing", "quantity": quantity, "delivery": "pickup"}
        return f"Sure!\n```json\n{json.dumps(order)}\n```"

    with ScriptedModel(script) as model:
        status, printed = run("json_extractor.py", model)
    assert (status, model.count) == (0, 28)
    assert printed.endswith(
        "Valid without the harness: 21 of 24\nValid with the harness: 23 of 24\nModel calls: 28\n"
    )


def test_the_writer_hits_its_limit_resumes_and_waits_for_review(tmp_path):
    def script(request):
        if request.prompt.startswith("Review an answer"):
            issue = {"severity": "major", "text": "It has no fact."}
            return json.dumps({"issues": [issue] if "Vague." in request.prompt else []})
        if "three headings" in request.prompt:
            return '["Yeast", "Gluten", "Heat"]'
        if request.prompt.startswith("Join"):
            return "The whole article."
        return "Vague." if request.prompt.endswith("Gluten") else "A fact."

    with ScriptedModel(script) as model:

        def write(dollars):
            return run("writer_and_judge.py", model, "--dollars", dollars, cwd=tmp_path)

        status, printed = write("0.001")
        assert status == 3
        assert "limit on dollars" in printed
        assert 1 < model.count < 8

        status, printed = write("1")
        assert (status, model.count) == (3, 11)
        assert "evalmill review article.jsonl" in printed

        review = [sys.executable, "-m", "evalmill_cli", "review", "article.jsonl"]
        subprocess.run(
            [*review, "--edit", "-", "--by", "editor"], input=b"Mine.", cwd=tmp_path, check=True
        )
        status, printed = write("1")

    assert (status, model.count) == (0, 11)
    assert all(request.repeat == 0 for request in model.requests)
    assert printed.startswith("Mine.\n")
    assert printed.endswith("editor: edit\n")
    stages = re.findall(r"^(\w+) +[\d.]+ s +[1-9]\d* tokens  \$0\.\d+$", printed, re.MULTILINE)
    assert stages == ["outline", "draft", "edit"]


def test_a_team_is_repaired_as_one_agent():
    need_program("bwrap")

    def script(request):
        if not request.prompt.startswith("Merge"):
            return "Some notes."
        split = "split()" if "IndexError" in request.prompt else "split(' ')"
        body = f"''.join(word[0].upper() + '.' for word in name.{split})"
        return f"```python\ndef initials(name):\n    return {body}\n```"

    with ScriptedModel(script) as model:
        status, printed = run("team.py", model, "--sandbox", "local")
    assert (status, model.count) == (0, 8)
    assert re.findall(r"Attempt \d: (\w+), \d+ tokens", printed) == ["runtime_error", "passed"]
