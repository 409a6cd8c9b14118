"""Plugins with names that evalmill does not know get the notes, and their calls are counted."""

import json

import pytest

from tests.support.cluster import evalmill
from tests.support.installing import write_distribution
from tests.support.needs import need_program
from tests.support.scripted_model import Answer, ScriptedModel

pytestmark = pytest.mark.slow

SOURCE = """
from evalmill import ask

def peeking(model, toolbox):
    async def agent(prompt):
        await toolbox.check_base("pass")
        return await ask(model, prompt)
    return agent

def checking(toolbox):
    async def validator(reply):
        return await toolbox.check_base(await toolbox.code_in(reply))
    return validator

def never(toolbox):
    return lambda reply: False

def pondering(toolbox):
    async def strategy(request):
        await toolbox.check_base("pass")
        await ask(toolbox.agent, "Why?")
        return f"{request.task} Again."
    return strategy
"""
PARTS = ("agents.peeking", "validators.checking", "validators.never", "strategies.pondering")
TOP = 'benchmark = "starter"\nlimit = 2\n[model]\nname = "m"\nurl = "{url}"\ntemperature = 0.8\n'
FEEDBACK, SELECTING = "with feedback from the base tests", "by selecting among candidates"
# Each harness, how its score was reached, and the calls of a run.
CELLS = [
    ('max_attempts = 2\nvalidators = ["checking"]', FEEDBACK, 2),
    ('max_attempts = 2\nvalidators = ["never"]', "with more than one attempt", 2),
    ('max_attempts = 2\nvalidators = ["never"]\nrepair = "pondering"', FEEDBACK, 3),
    ("max_attempts = 1\ncandidates = 3", f"{SELECTING} with the base tests", 3),
    (
        'max_attempts = 1\ncandidates = 3\nselect = "agreement"',
        f"{SELECTING} with only the inputs of the base tests",
        3,
    ),
    ("max_attempts = 2\ncandidates = 2", f"{FEEDBACK}, and {SELECTING} with the base tests", 4),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    need_program("bwrap")
    points = {key: f"unknown_parts:{key.partition('.')[2]}" for key in PARTS}
    write_distribution(site := tmp_path / "site", "unknown_parts", points)
    (site / "unknown_parts.py").write_text(SOURCE)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)

    def run(rest):
        with ScriptedModel(lambda _: Answer("x = 1", usage=(7, 3)), models="m") as model:
            (tmp_path / "s.toml").write_text(TOP.format(url=model.url) + rest)
            done = evalmill("run", "s.toml", "--sandbox", "local", "--json")
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert report["billed"]["tokens"] == 10 * model.count
        return report["cells"]

    return run


def test_each_harness_is_noted_and_charged_for_what_it_did(run):
    tables = (f'[[harness]]\nlabel = "h{n}"\n{keys}\n' for n, (keys, *_) in enumerate(CELLS))
    for cell, (keys, how, calls) in zip(run("".join(tables)), CELLS, strict=True):
        assert cell["not_comparable"] == f"Not comparable with leaderboards: reached {how}."
        tokens = [cell["spend"][side]["per_run"]["tokens"] for side in ("baseline", "harness")]
        assert tokens == [10, 10 * calls]
        assert ("several calls" in " ".join(cell["caveats"])) == ("pondering" in keys)


def test_an_agent_that_uses_the_base_tests_marks_a_plain_cell(run):
    (cell,) = run('agent = "peeking"\n')
    assert "an agent that used the base tests" in cell["not_comparable"]
    assert cell["spend"]["baseline"]["per_run"]["tokens"] == 10
