"""Conversation, reflection, own tests and the judge, as a model server sees them."""

import json
import re

import pytest

from evalmill.sweepfile import SweepReader
from tests.support.cluster import Cluster
from tests.support.kinds_text import ECHO, contest_row, fenced, lines
from tests.support.needs import need_program
from tests.support.scripted_model import Overflow, ScriptedModel

pytestmark = pytest.mark.slow

SHOUT = fenced("said = input().upper()\nprint(said)")
ROW = contest_row("a", [("public\n", "public\n")], [("HIDDEN\n", "HIDDEN\n")])


@pytest.fixture(scope="module")
def server():
    with ScriptedModel("") as scripted:
        yield scripted


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, server):
    need_program("bwrap")
    with Cluster(tmp_path_factory.mktemp("methods")) as made:
        made.register(server.url)
        yield made.start(1)


@pytest.fixture
def sweep(cluster, server, tmp_path):
    def run(script, harness, samples=1):
        server.script = script
        server.requests.clear()
        (tmp_path / "own.jsonl").write_text(lines(ROW))
        (toml := tmp_path / "s.toml").write_text(
            f'name = "{tmp_path.name}"\n'
            f'benchmark = "own.jsonl"\nsamples = {samples}\n[harness]\n{harness}\n'
            f'[model]\nname = "scripted"\nurl = "{server.url}"\ntemperature = 0.3\n'
        )
        with SweepReader(cluster.finish(cluster.client.submit(toml).id)) as reader:
            (cell,) = reader.cells()
            runs = list(reader.runs(cell))
        assert len(runs) == samples
        assert "HIDDEN" not in json.dumps([request.body for request in server.requests])
        return runs

    return run


def test_a_conversation_is_sent_as_turns_at_its_own_temperature(sweep, server):
    repair = '{ name = "trace", repair = { name = "conversation", temperature = 0.9 } }'
    sweep(f"<think>SECRET</think>{SHOUT}", f"max_attempts = 3\nrepair = {repair}")
    assert [request.body["temperature"] for request in server.requests] == [0.3, 0.9, 0.9]
    first, _, last = (request.body["messages"] for request in server.requests)
    assert [each["role"] for each in last[2:]] == ["assistant", "user"] * 2
    assert (last[:2], last[2]["content"]) == (first, SHOUT)
    assert "said = 'PUBLIC'" in last[-1]["content"]


def test_a_reflection_is_kept_and_reaches_the_next_prompt(sweep):
    def script(request):
        if "Explain in two" in request.prompt:
            return "It shouts."
        return fenced(ECHO) if "It shouts." in request.prompt else SHOUT

    (run,) = sweep(script, 'repair = "reflection"')
    assert [attempt.grade.plus for attempt in run.attempts] == [False, True]
    assert [(call.name, call.reply.text) for call in run.calls] == [("reflection", "It shouts.")]


def test_own_tests_are_asked_with_one_seed_and_steer_in_place_of_the_benchmarks(sweep, server):
    def script(request):
        if "Do not solve it" in request.prompt:
            return "Input: mine\nOutput: mine"
        return fenced(ECHO) if "MINE" in request.prompt else SHOUT

    harness = 'max_attempts = 2\nvalidators = ["own-tests"]\ncandidates = 2\nselect = "own-tests"'
    for run in sweep(script, harness, samples=3):
        assert [attempt.grade.plus for attempt in run.attempts] == [False, True] * 2
        assert ([call.name for call in run.calls], bool(run.steered)) == (["tests"], False)
    assert len({each.seed for each in server.requests if "Do not solve it" in each.prompt}) == 1
    assert not any("PUBLIC" in each.prompt for each in server.requests)


@pytest.mark.parametrize("overflows", [False, True])
def test_a_judge_picks_and_one_with_no_room_fails_no_run(sweep, server, overflows):
    def script(request):
        if "Which program" not in request.prompt:
            return fenced(ECHO) if request.number == server.requests[0].number else SHOUT
        if overflows:
            return Overflow()
        return "Best: " + re.search(r"Program (\d):\n(?!said)", request.prompt)[1]

    (run,) = sweep(script, 'max_attempts = 1\ncandidates = 3\nselect = "judge"')
    assert [each.standing for each in run.attempts] == [
        each.grade.plus and not overflows for each in run.attempts
    ]
    assert [call.name for call in run.calls] == ["judge"] * (not overflows)
