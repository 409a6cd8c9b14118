"""Whoever makes a call and whoever borrows it, the file accounts for what the server billed."""

import random
import textwrap
from collections import Counter

import pytest

from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.run_journal import borrowed_usage
from tests.support.cluster import kill, until
from tests.support.scripted_model import Answer, ScriptedModel
from tests.support.seeded_model import seeded_script

pytestmark = pytest.mark.slow

PLUGIN = """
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


@pytest.fixture
def with_plugin(cluster, tmp_path, monkeypatch):
    (info := tmp_path / "plugins/asides-1.dist-info").mkdir(parents=True)
    (info.parent / "asides.py").write_text(textwrap.dedent(PLUGIN))
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: asides\nVersion: 1\n")
    points = (POINTS | {"selectors": "asking"}).items()
    (info / "entry_points.txt").write_text(
        "".join(f"[evalmill.{group}]\n{name} = asides:{name}\n" for group, name in points)
    )
    cluster.env["PYTHONPATH"] = str(info.parent)
    return cluster


@pytest.mark.parametrize("agent", ["", 'agent = "planning"'], ids=["model", "agent"])
def test_every_call_is_paid_once_and_counted_once(with_plugin, agent):
    cluster, answers, billed = with_plugin, seeded_script(), []

    def script(request):
        luck = random.Random(f"{request.prompt}{request.seed}")
        billed.append(usage := (luck.randrange(1, 900), luck.randrange(1, 900)))
        return Answer("Aside." if "ASIDE" in request.prompt else answers(request), usage=usage)

    (sweep := cluster.folder / "sweep.toml").write_text(
        f'benchmark = "starter"\nlimit = 3\nsamples = 3\n'
        f'[model]\nname = "scripted"\nendpoint = "gpu"\n{agent}\n{HARNESSES}'
    )
    with ScriptedModel(script) as model:
        cluster.register(model.url)
        cluster.start(2)
        assert (sent := cluster.command("submit", sweep)).returncode == 0, sent.stderr
        (only,) = cluster.client.sweeps()
        # Who pays must also be known to a scheduler that has only the file.
        until(lambda: model.count > 30, "some requests")
        kill(cluster.scheduler)
        cluster.start_scheduler()
        path = cluster.finish(only.id)
    asked = Counter((request.prompt, request.seed) for request in model.requests)
    assert set(asked.values()) == {1}
    assert sum("ASIDE notes" in prompt for prompt, _ in asked) == 3
    with SweepReader(path) as reader:
        runs = [run for cell in reader.cells() for run in reader.runs(cell)]
    assert len(runs) == 7 * 9
    paid = (a.usage.tokens - borrowed_usage(run, a).tokens for run in runs for a in run.attempts)
    assert sum(paid) == sum(map(sum, billed))
    for run in runs:
        # An agent's reply has the tokens of its calls, and so has a discarded one's.
        wrapped = {call.attempt for call in run.calls if call.name == "plan"}
        replies = [a.reply for a in run.attempts if a.number not in wrapped]
        kept = sum(reply.usage.tokens for reply in replies + [call.reply for call in run.calls])
        assert kept == sum(attempt.usage.tokens for attempt in run.attempts)
        assert ("Generate:base" in run.steered) == bool(agent)
        assert ("Validate:base" in run.steered) == (run.path[0].node == "Prepare")
    assert {"notes", "check", "why", "choice"} <= {c.name for run in runs for c in run.calls}
