"""A plugin's file is edited between two commands."""

import json

import pytest

from tests.support.cluster import Cluster, evalmill
from tests.support.installing import write_distribution
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

SOURCE = """
def spoil(model):
    async def agent(prompt):
        from evalmill import ask
        reply = await ask(model, prompt)
        return {answer}
    return agent
"""
SWEEP = (
    'benchmark = "starter"\nlimit = 2\n[model]\nname = "m"\nurl = "{url}"\nagent = "spoil"\n'
    "[[harness]]\nmax_attempts = 1\n"
)
CHANGED = "the code of the agent 'spoil' has changed"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    need_program("bwrap")
    write_distribution(site := tmp_path / "site", "spoiler", {"agents.spoil": "spoiler:spoil"})
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)

    def edit(answer):
        (site / "spoiler.py").write_text(SOURCE.format(answer=answer))

    edit("'No code here.'")
    return edit


@pytest.fixture
def server(tmp_path):
    def script(request):
        return "```python\npass\n```"

    with ScriptedModel(script, models="m") as scripted:
        (tmp_path / "s.toml").write_text(SWEEP.format(url=scripted.url))
        yield scripted


def run(*words):
    done = evalmill("run", "s.toml", "--sandbox", "local", "--json", *words)
    assert done.returncode == 0, done.stderr
    return done.stderr, " ".join(json.loads(done.stdout)["notes"])


def replies():
    return {json.loads(line)["reply"] for line in evalmill("export", "s.db").stdout.splitlines()}


def test_run_says_that_old_code_made_its_score_and_how_to_get_the_new(edit, server):
    assert run()[1] == ""
    edit("reply")
    said, notes = run()
    assert "Nothing to do" in said
    assert CHANGED in said.splitlines()[-1]
    assert "--new" in said.splitlines()[-1]
    assert (notes, replies()) == ("", {"No code here."})

    said, notes = run("--samples", 2)
    assert said.count(CHANGED) == 2
    assert "mix runs of the old code and of the new" in notes

    said, notes = run("--new")
    assert "spoil" not in said + notes
    assert replies() == {"```python\npass\n```"}


def test_submit_says_so_too_and_a_worker_with_old_code_is_found_out(edit, server, tmp_path):
    def submit(*words):
        done = cluster.command("submit", "s.toml", *words)
        assert done.returncode == 0, done.stderr
        cluster.finish(sweep := done.stdout.strip())
        return sweep, done.stderr, " ".join(cluster.client.status(sweep).notes)

    with Cluster(tmp_path) as cluster:
        cluster.register(server.url)
        cluster.start()
        first, said, notes = submit()
        assert "spoil" not in said + notes
        edit("reply")
        again, said, _ = submit()
        assert again == first
        assert CHANGED in said
        assert "restart the scheduler and the workers, and submit with --new" in said
        _, said, notes = submit("--new")
        assert "the scheduler has loaded other code of the agent 'spoil'" in said
        assert "Runs were made by other code of the agent 'spoil'" in notes
