"""Whoever makes a call and whoever borrows it, the file accounts for what the server billed."""

import random
import textwrap
from collections import Counter

import pytest

from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.run_journal import borrowed_usage
from tests.support.cluster import evalmill, kill, until
from tests.support.installing import write_distribution
from tests.support.needs import need_program
from tests.support.scripted_model import Answer, ScriptedModel
from tests.support.seeded_model import seeded_script

pytestmark = pytest.mark.slow

PLUGIN = """
    import os
    from evalmill import ask

    def planning(model, toolbox):
        async def agent(prompt):
            await toolbox.check_base("pass")
            await ask(model, f"ASIDE plan {prompt}", name="plan")
            return await ask(model, prompt)
        return agent

    def noted(toolbox):
        notes = toolbox.ask_once("notes", f"ASIDE notes {toolbox.task_id}")
        async def validator(reply):
            assert notes().text == "Aside."
            await ask(toolbox.plain_model(), f"ASIDE check {reply}", name="check")
            return await toolbox.check_base(await toolbox.code_in(reply))
        return validator

    def pondering(toolbox):
        async def strategy(request):
            await ask(toolbox.agent, f"ASIDE why {request.attempt.output}", name="why")
            return f"{request.task} After {request.attempt.output[-12:]}"
        return strategy

    def asking(toolbox, word: str):
        async def select(replies, context):
            assert word != os.environ.get("BROKEN_SELECTOR")
            await toolbox.plain_model()(f"ASIDE without ask {word} {replies}", context)
            await ask(toolbox.plain_model(), f"ASIDE {word} {replies}", name="choice")
            return [len(reply) for reply in replies]
        return select
"""
POINTS = {"agents": "planning", "validators": "noted", "strategies": "pondering"}
HARNESSES = """
[[harness]]
label = "selected"
max_attempts = 1
candidates = [2, 4]
select = { name = "asking", word = ["one", "two"] }

[[harness]]
label = "both"
max_attempts = 3
validators = ["noted"]
repair = { name = "best-of", own = 2, repair = "pondering" }
candidates = [1, 2, 3]
select = { name = "asking", word = "three" }
"""


TWINS = """
[harness]
max_attempts = 2
validators = ["noted"]
repair = { name = "best-of", own = 2, repair = "pondering" }
candidates = 2
select = { name = "asking", word = %s }
"""


@pytest.fixture
def plugin_env(tmp_path):
    (site := tmp_path / "plugins").mkdir()
    (site / "asides.py").write_text(textwrap.dedent(PLUGIN))
    points = (POINTS | {"selectors": "asking"}).items()
    write_distribution(site, "asides", {f"{g}.{name}": f"asides:{name}" for g, name in points})
    return {"PYTHONPATH": str(site)}


def usage_of(request):
    luck = random.Random(f"{request.prompt}{request.seed}")
    return luck.randrange(1, 900), luck.randrange(1, 900)


@pytest.fixture
def model():
    answers = seeded_script()

    def script(request):
        text = "Aside." if "ASIDE" in request.prompt else answers(request)
        return Answer(text, usage=usage_of(request))

    with ScriptedModel(script) as scripted:
        yield scripted


def runs_as_billed(path, model):
    asked = Counter((request.prompt, request.seed) for request in model.requests)
    assert set(asked.values()) == {1}
    with SweepReader(path) as reader:
        runs = [run for cell in reader.cells() for run in reader.runs(cell)]
    paid = (a.usage.tokens - borrowed_usage(run, a).tokens for run in runs for a in run.attempts)
    assert sum(paid) == sum(sum(usage_of(request)) for request in model.requests)
    return runs


def test_a_failed_a_paused_and_a_grown_sweep_pays_once_too(plugin_env, model, tmp_path):
    need_program("bwrap")

    def run(words, samples, budget="", **env):
        (toml := tmp_path / "sweep.toml").write_text(
            f'benchmark = "starter"\nlimit = 3\nsamples = {samples}\n[model]\nname = "scripted"\n'
            f'url = "{model.url}"\nagent = "planning"\n{TWINS % words}{budget}'
        )
        flags = ("--out", tmp_path / "out.db", "--sandbox", "local")
        return evalmill("run", toml, *flags, env=plugin_env | env)

    assert "AssertionError" in run(["one", "two"], 1, BROKEN_SELECTOR="one").stderr
    budget = f"[budget]\ntokens = {sum(sum(usage_of(each)) for each in model.requests) + 20_000}"
    assert "budget" in run(["one", "two", "three"], 2, budget).stderr
    assert run(["one", "two", "three"], 2).returncode == 0
    runs = runs_as_billed(tmp_path / "out.db", model)
    assert len(runs) == 3 * 6
    assert {call.name for run in runs for call in run.calls if call.node == "Repair"} == {
        "why",
        "why plan",
    }
    assert any(len(run.attempts) > 2 for run in runs)


@pytest.mark.parametrize("agent", ["", 'agent = "planning"'], ids=["model", "agent"])
def test_every_call_is_paid_once_and_counted_once(cluster, plugin_env, model, agent):
    cluster.env |= plugin_env
    (sweep := cluster.folder / "sweep.toml").write_text(
        f'benchmark = "starter"\nlimit = 3\nsamples = 3\n'
        f'[model]\nname = "scripted"\nendpoint = "gpu"\n{agent}\n{HARNESSES}'
    )
    cluster.register(model.url)
    cluster.start(2)
    assert (sent := cluster.command("submit", sweep)).returncode == 0, sent.stderr
    (only,) = cluster.client.sweeps()
    # Who pays must also be known to a scheduler that has only the file.
    until(lambda: model.count > 30, "some requests")
    kill(cluster.scheduler)
    cluster.start_scheduler()
    runs = runs_as_billed(cluster.finish(only.id), model)
    assert len(runs) == 7 * 9
    assert sum("ASIDE notes" in request.prompt for request in model.requests) == 3
    for run in runs:
        # An agent's reply has the tokens of its calls, and so has a discarded one's.
        wrapped = {call.attempt for call in run.calls if call.name == "plan"}
        replies = [a.reply for a in run.attempts if a.number not in wrapped]
        kept = sum(reply.usage.tokens for reply in replies + [call.reply for call in run.calls])
        assert kept == sum(attempt.usage.tokens for attempt in run.attempts)
        assert ("Generate:base" in run.steered) == bool(agent)
        assert ("Validate:base" in run.steered) == (run.path[0].node == "Prepare")
    assert {"notes", "check", "why", "choice"} <= {c.name for run in runs for c in run.calls}
