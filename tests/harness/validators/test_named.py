"""Validators and strategies as a sweep names them."""

from dataclasses import replace

import pytest

from evalmill import InputError
from evalmill.assembly import build_harness, models_named
from evalmill.benchmarks import load_benchmark
from evalmill.plugins import registry
from evalmill.plugins.toolbox import BuiltInTools
from evalmill.settings import HarnessSettings
from tests.support.agents import Says, toolbox_of

PROBLEM = load_benchmark("starter").problems[0]
FLAWED = '{"issues": [{"severity": "major", "text": "No."}]}'
JUDGE = {"name": "judge", "rubric": "Right?", "model": "critic"}


def reply(body, name=PROBLEM.entry_point):
    return f"MY THOUGHTS\n```python\ndef {name}(w: int, h: int) -> int:\n    {body}\n```"


RIGHT, WRONG = reply("return 2 * (w + h)"), reply("return w * h")


def critic(prompt):
    assert "MY THOUGHTS" not in prompt
    return FLAWED if "w * h" in prompt else '{"issues": []}'


def writes_a_test(prompt):
    return f"assert {PROBLEM.entry_point}(1, 1) == 4"


CASES = [
    ("syntax", reply("return (w"), "syntax_error"),
    ("compiles", reply("return (w"), "syntax_error"),
    ("lint", reply("return nope"), "lint"),
    ({"name": "lint", "select": ["T20"]}, reply("return print(w)"), "lint"),
    ("types", reply("return 'w'"), "type_error"),
    ("runs", RIGHT.replace("def ", "@nope\ndef "), "runtime_error"),
    ("prompt-examples", WRONG, "wrong_answer"),
    ("base-tests", WRONG, "wrong_answer"),
    ("hidden-tests", WRONG, "wrong_answer"),
    ({"name": "tests", "code": "assert candidate(1, 1) == 4"}, WRONG, "wrong_answer"),
    ({"name": "tests", "code": "def check(f): assert f(1, 1) == 4"}, WRONG, "wrong_answer"),
    ({"name": "tests", "code": "assert candidate(1, 1)"}, reply("...", "g"), "missing_entry_point"),
    (
        {"name": "tests", "code": {"Starter/0": "assert candidate(1, 1) == 4", "B": "assert 0"}},
        WRONG,
        "wrong_answer",
    ),
    ({"name": "own-tests", "model": "tester"}, WRONG, "wrong_answer"),
    ({"name": "json", "schema": {"required": ["a"]}}, "{}", "schema"),
    (JUDGE, WRONG, "judge"),
    ({"name": "all", "validators": [JUDGE, "base-tests"]}, WRONG, "wrong_answer"),
    ({"name": "any", "validators": [JUDGE, "json"]}, WRONG, "judge"),
    ({"name": "vote", "validators": [JUDGE, JUDGE, "syntax"]}, WRONG, "judge"),
]


def name_of(part):
    return part if isinstance(part, str) else part["name"]


def test_every_built_in_validator_has_a_case():
    ours = {
        name
        for name in registry.names("validators")
        if registry.load("validators", name).__module__.startswith("evalmill.")
    }
    assert {name_of(part) for part, _, _ in CASES} == ours


@pytest.mark.slow
@pytest.mark.parametrize(("part", "bad", "kind"), CASES, ids=[name_of(case[0]) for case in CASES])
async def test_each_fails_a_bad_answer_and_passes_a_good_one(grader, part, bad, kind):
    settings = HarnessSettings(max_attempts=3, validators=[part])
    models_named(settings)
    agent = Says("I cannot do that.", bad, '{"a": 1}' if name_of(part) == "json" else RIGHT)
    toolbox = toolbox_of(PROBLEM, grader, agent, critic=critic, tester=writes_a_test)
    result = await build_harness(settings, toolbox).run("task")
    first, *rest = [attempt.verdict.kind for attempt in result.attempts]
    assert first in ("no_code", "invalid_json")
    assert rest == [kind, "passed"]


@pytest.mark.parametrize(
    ("repair", "own", "large"),
    [
        ("feedback", 3, 0),
        ("resample", 3, 0),
        ({"name": "escalate", "model": "large", "after": 2}, 2, 1),
        ({"name": "best-of", "models": ["large"], "own": 2}, 5, 2),
        (
            {"name": "route", "kinds": {"syntax_error": {"name": "escalate", "model": "large"}}},
            1,
            2,
        ),
    ],
)
async def test_strategies_ask_whom_they_name(repair, own, large):
    agents = Says(reply("(")), Says(reply("("))
    settings = HarnessSettings(max_attempts=3, validators=["syntax"], repair=repair)
    assert models_named(settings) == ({"large"} if large else set())
    await build_harness(settings, toolbox_of(PROBLEM, None, agents[0], large=agents[1])).run("t")
    assert [len(agent.prompts) for agent in agents] == [own, large]


def test_a_plugin_cannot_reach_the_hidden_tests_unless_the_harness_names_them(monkeypatch):
    load = registry.load

    def sly(toolbox):
        return toolbox.validator("hidden-tests")

    monkeypatch.setattr(registry, "load", lambda *key: sly if key[1] == "sly" else load(*key))
    models_named(HarnessSettings(validators=["sly", "hidden-tests"]))
    with pytest.raises(InputError, match="only where the harness itself names it"):
        models_named(HarnessSettings(validators=["sly"]))


async def test_a_base_model_gets_its_feedback_as_a_comment_above_the_task():
    agent, settings = Says("    return (w"), HarnessSettings(max_attempts=2, validators=["syntax"])
    await build_harness(settings, toolbox_of(PROBLEM, None, agent, continues=True)).run("TASK")
    comment, task = agent.prompts[1].rsplit("\n\n", 1)
    assert task == "TASK"
    assert "SyntaxError" in comment
    assert all(line.startswith("#") for line in comment.splitlines())


async def test_after_a_task_in_words_that_comment_opens_the_program():
    agent, settings = Says("    return (w"), HarnessSettings(max_attempts=2, validators=["syntax"])
    toolbox = toolbox_of(PROBLEM, None, agent, continues=True)
    toolbox = replace(toolbox, _built_in=BuiltInTools(is_prose=True))
    await build_harness(settings, toolbox).run("TASK\n```python\n")
    assert agent.prompts[1].startswith("TASK\n```python\n# An earlier attempt:")
    assert agent.prompts[1].endswith("# The corrected version:\n")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validators": []}, "at least one"),
        ({"validators": ["base_tests"]}, "Did you mean 'base-tests'"),
        ({"validators": ["os:system"]}, "no validator named"),
        ({"validators": ["judge"]}, "rubric"),
        ({"validators": [JUDGE | {"failon": "minor"}]}, "Did you mean 'fail_on'"),
        ({"validators": [JUDGE | {"fail_on": "high"}]}, "wrong `fail_on`"),
        ({"validators": [{"name": "lint", "select": ["NOPE9"]}]}, "ruff refuses"),
        ({"validators": [{"name": "tests", "code": {"A": "assert ("}}]}, "cannot run"),
        ({"validators": [{"name": "tests", "code": {}}]}, "checks nothing"),
        ({"validators": [{"name": "json", "schema": {"type": 1}}]}, "not valid"),
        ({"validators": [{"name": "json", "schema": {"not": {"pattern": "(?=a)"}}}]}, "stall"),
        ({"validators": [{"name": "json", "schema": {"patternProperties": {"a": {}}}}]}, "stall"),
        ({"validators": [{"name": "any", "validators": ["lnt"]}]}, "Did you mean 'lint'"),
        ({"validators": [{"name": "vote", "validators": ["runs"], "needed": 2}]}, "needed"),
        ({"repair": "best-of"}, "candidates"),
        ({"repair": {"name": "route", "kinds": {"syntax-error": "resample"}}}, "syntax_error"),
        ({"repair_prompt": "Try again."}, "all that the model sees"),
    ],
)
def test_a_wrong_name_or_option_is_refused_with_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        models_named(HarnessSettings(**settings))
