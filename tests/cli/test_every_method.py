"""One sweep runs every method against a scripted model whose true curves are known."""

import json
import random
import re
from collections import Counter

import pytest

from tests.support.cluster import evalmill
from tests.support.in_process import report_json
from tests.support.needs import need_program
from tests.support.scripted_model import Answer, ScriptedModel

pytestmark = pytest.mark.slow

PROBLEMS, SAMPLES, HIDDEN_INPUT = 30, 6, 987654
# The chance that an answer is right. Feedback is only asking again, and conversation is worse.
FRESH = 0.3
REPAIR = {"feedback": FRESH, "conversation": 0.05, "reflection": 0.6, "trace": 0.9}
# Of every call.
TOKENS = 200
HARNESSES = """
[[harness]]
repair = ["feedback", "conversation", "reflection", "trace"]

[[harness]]
validators = ["own-tests"]

[[harness]]
candidates = [2, 5]
select = ["base-tests", "agreement", "own-tests", "judge"]

[[harness]]
repair = "trace"
candidates = 2
select = "base-tests"
"""


def problem(n):
    return {
        "task_id": f"Add/{n}",
        "prompt": f'def add_{n}(x):\n    """Return x + {n}."""\n',
        "entry_point": f"add_{n}",
        "canonical_solution": f"    return x + {n}\n",
        "base_input": [[1], [2]],
        "plus_input": [[HIDDEN_INPUT]],
    }


def reply_to(request):
    """Every wrong program is wrong in a way of its own."""
    prompt, messages = request.prompt, request.body["messages"]
    n = int(re.search(r"add_(\d+)", json.dumps(messages))[1])
    if "Do not solve it" in prompt:
        return f"```python\nassert add_{n}(5) == {n + 5}\nassert add_{n}(6) == {n + 6}\n```"
    if "Explain in two or three sentences" in prompt:
        return "The slip has to go."
    if "Best:" in prompt:
        programs = re.findall(r"Program (\d+):\n(.*?)</program", prompt, re.DOTALL)
        return f"Best: {next((at for at, code in programs if 'slip' not in code), 1)}"
    chance = FRESH
    if any(message["role"] == "assistant" for message in messages):
        chance = REPAIR["conversation"]
    elif "The slip has to go." in prompt:
        chance = REPAIR["reflection"]
    elif re.search(r"variables:.*slip = \d+", prompt, re.DOTALL):
        chance = REPAIR["trace"]
    if random.Random(request.seed).random() < chance:
        return f"```python\ndef add_{n}(x):\n    return x + {n}\n```"
    return (
        f"```python\ndef add_{n}(x):\n    slip = {request.seed + 1}\n    return x + {n} + slip\n```"
    )


def repaired(method, attempts):
    """The true pass@1 and tokens."""
    still_wrong = [(1 - FRESH) * (1 - REPAIR[method]) ** k for k in range(attempts)]
    calls = 2 if method == "reflection" else 1
    return 1 - still_wrong[-1], TOKENS * (1 + calls * sum(still_wrong[:-1]))


def truth(method, attempts, candidates):
    if method in REPAIR:
        return repaired(method, attempts)
    if method == "feedback on own-tests":
        score, tokens = repaired("feedback", attempts)
        return score, tokens + TOKENS
    if method == "trace + base-tests":
        score, tokens = repaired("trace", attempts)
        return 1 - (1 - score) ** candidates, tokens * candidates
    any_right = 1 - (1 - FRESH) ** candidates
    one_right = candidates * FRESH * (1 - FRESH) ** (candidates - 1)
    score, more_calls = {
        "base-tests": (any_right, 0),
        # A lone right program is one of as many equals.
        "agreement": (any_right - one_right + one_right / candidates, 0),
        "own-tests": (any_right, 1),
        # Programs that are all alike need no judge.
        "judge": (any_right, 1 - FRESH**candidates),
    }[method]
    return score, TOKENS * (candidates + more_calls)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    need_program("bwrap")
    folder = tmp_path_factory.mktemp("methods")
    lines = (json.dumps(problem(n)) for n in range(PROBLEMS))
    (folder / "add.jsonl").write_text("\n".join(lines))
    with ScriptedModel(lambda r: Answer(reply_to(r), usage=(TOKENS // 2,) * 2)) as model:
        (folder / "sweep.toml").write_text(
            f'benchmark = "add.jsonl"\nsamples = {SAMPLES}\n[model]\nname = "scripted"\n'
            f'url = "{model.url}"\ntemperature = 0.8\n{HARNESSES}'
        )
        done = evalmill("run", "sweep.toml", "--out", "all.db", "--sandbox", "local", cwd=folder)
    assert done.returncode == 0, done.stderr
    (curve,) = report_json(folder / "all.db")["methods"]
    return folder / "all.db", model.requests, curve, done.stdout


def points_of(curve):
    return {
        (line["method"], point["attempts"], point["candidates"]): point
        for line in curve["lines"]
        for point in line["points"]
    }


def test_the_report_finds_every_true_curve(swept):
    points = points_of(swept[2])
    assert len({method for method, _, _ in points}) == 10
    runs = PROBLEMS * SAMPLES
    for place, point in points.items():
        score, tokens = truth(*place)
        three_errors = 3 * (score * (1 - score) / runs) ** 0.5 + 1 / runs
        assert point["score"]["mean"] == pytest.approx(score, abs=three_errors), place
        assert point["tokens"] == pytest.approx(tokens, rel=0.1), place
    for tries, level in enumerate(swept[2]["ceiling"], 1):
        assert level["score"]["mean"] == pytest.approx(1 - (1 - FRESH) ** tries, abs=0.05)


def test_it_names_the_true_winner_and_no_disguise(swept):
    _, _, curve, printed = swept
    verdicts = {place: point["verdict"] for place, point in points_of(curve).items()}
    better = {method for (method, _, _), verdict in verdicts.items() if verdict == "better"}
    assert "trace" in better
    assert not better & {"feedback", "conversation", "base-tests", "own-tests", "judge"}
    assert verdicts["conversation", 3, 1] == "worse"
    assert "trace" in str(curve["conclusion"])
    assert "asking again" in printed


def test_the_pool_and_the_tests_are_paid_for_once_and_no_prompt_has_a_hidden_test(swept):
    prompts = [json.dumps(request.body["messages"]) for request in swept[1]]
    asked = Counter("tests" if "Do not solve it" in each else each for each in prompts)
    assert asked.pop("tests") == PROBLEMS
    first = [count for prompt, count in asked.items() if "slip" not in prompt]
    assert first == [5 * SAMPLES] * PROBLEMS
    assert not any(str(HIDDEN_INPUT) in re.sub(r"\d{7,}", "", prompt) for prompt in prompts)


def test_the_export_adds_up_to_the_servers_bill(swept, tmp_path):
    assert evalmill("export", swept[0], "--out", tmp_path / "all.jsonl").returncode == 0
    rows = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    tokens = sum(row["prompt_tokens"] + row["completion_tokens"] for row in rows)
    borrowed = sum(r["borrowed_prompt_tokens"] + r["borrowed_completion_tokens"] for r in rows)
    assert tokens - borrowed == TOKENS * len(swept[1])
