"""A sweep whose sandbox has changed goes on from its stored replies."""

import json
import sqlite3
import textwrap
from collections import Counter
from contextlib import closing

import pytest

from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.packing import unpack
from tests.support.cluster import evalmill
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

# Each is right only in a sandbox that has numpy, or only in one that lacks it.
NEEDS = "import numpy\ndef f(x):\n    return x\n"
FEARS = "import importlib.util as u\ndef f(x):\n    return None if u.find_spec('numpy') else x\n"
RIGHT, WRONG = "def f(x):\n    return x\n", "def f(x):\n    return -1\n"
REPLIES = {
    "steady": [WRONG, RIGHT],
    "hopeless": [WRONG, WRONG, WRONG],
    "breaks": [NEEDS, WRONG, RIGHT],
    "mends": [FEARS, RIGHT],
}
WITHOUT_NUMPY = """
    from dataclasses import replace
    from evalmill_sandbox.environments import ENVIRONMENTS
    ENVIRONMENTS["python"] = replace(ENVIRONMENTS["python"], packages=("typing_extensions",))
"""


class Lab:
    """The n-th request for a problem gets its n-th reply, so one too many is an error."""

    def __init__(self, folder, model):
        self.folder, self.model, self.file = folder, model, folder / "out.db"
        self.asked, self.judged, model.script = Counter(), Counter(), self.answer
        self.others = [RIGHT]
        (folder / "site").mkdir()
        (folder / "site/sitecustomize.py").write_text(textwrap.dedent(WITHOUT_NUMPY))

    def answer(self, request):
        name = request.prompt.split("Task ")[1].split(".")[0]
        if "rubric" in request.prompt:
            self.judged[name] += 1
            return '{"issues": []}'
        self.asked[name] += 1
        return f"```python\n{REPLIES.get(name, self.others)[self.asked[name] - 1]}```"

    def run(self, *, new=0, numpy=True, harness=""):
        """`new` problems leave the sweep unfinished."""
        names = [*REPLIES, *(f"new{number}" for number in range(new))]
        fields = {"entry_point": "f", "canonical_solution": RIGHT, "base_input": [[1]]}
        lines = [json.dumps({"task_id": n, "prompt": f"Task {n}.", **fields}) for n in names]
        (self.folder / "own.jsonl").write_text("\n".join(lines))
        toml = self.folder / "sweep.toml"
        toml.write_text(
            f'benchmark = "own.jsonl"\n[model]\nname = "scripted"\nurl = "{self.model.url}"\n'
            f"[harness]\n{harness}"
        )
        env = {} if numpy else {"PYTHONPATH": str(self.folder / "site")}
        done = evalmill("run", toml, "--out", self.file, "--sandbox", "local", env=env)
        assert done.returncode == 0, done.stderr
        return done

    def runs(self):
        with SweepReader(self.file) as reader:
            return {run.problem: run for run in reader.runs(reader.cells()[0])}

    def superseded(self):
        with closing(sqlite3.connect(self.file)) as db:
            found = db.execute("SELECT problem, run FROM superseded")
            return {task: json.loads(unpack(run, task, 0))["attempts"] for task, run in found}


@pytest.fixture
def lab(tmp_path):
    need_program("bwrap")
    with ScriptedModel("") as model:
        yield Lab(tmp_path, model)


def passes(run):
    return [attempt.grade.plus for attempt in run.attempts]


def test_only_a_flipped_verdict_changes_a_runs_path_and_no_reply_is_asked_for_twice(lab):
    lab.run()
    before = lab.runs()
    assert (passes(before["breaks"]), passes(before["mends"])) == ([True], [False, True])

    done = lab.run(new=1, numpy=False)
    after = lab.runs()
    assert "graded again" in done.stderr
    assert "graded again, because the sandbox was" in evalmill("report", lab.file).stdout
    assert (after["steady"], after["hopeless"]) == (before["steady"], before["hopeless"])
    assert (passes(after["breaks"]), after["breaks"].chosen) == ([False, False, True], 3)
    assert "numpy" in after["breaks"].attempts[1].prompt
    assert (passes(after["mends"]), after["mends"].chosen) == ([True], 1)
    assert [step.node for step in after["mends"].path] == ["Generate", "Validate", "Decide"]
    assert lab.superseded().keys() == {"breaks", "mends"}
    assert lab.superseded()["mends"][1]["code"] == RIGHT

    lab.run(new=2)
    assert {name: lab.runs()[name] for name in before} == before
    assert lab.asked == {name: len(REPLIES.get(name, [RIGHT])) for name in lab.runs()}


def test_a_finished_sweep_keeps_its_verdicts(lab):
    lab.run()
    before = lab.runs()
    assert "graded again" not in lab.run(numpy=False).stderr
    assert lab.runs() == before


def test_a_judge_is_asked_again_only_about_what_it_has_not_seen(lab):
    harness = 'validators = ["base-tests", { name = "judge", rubric = "Tidy." }]'
    lab.run(harness=harness)
    before = lab.runs()
    assert lab.judged == {"steady": 1, "breaks": 1, "mends": 1}
    lab.run(new=1, numpy=False, harness=harness)
    assert lab.judged == {"steady": 1, "breaks": 2, "mends": 2, "new0": 1}
    assert lab.runs()["steady"] == before["steady"]
    (mended,) = lab.runs()["mends"].attempts
    assert mended.usage.tokens > mended.reply.usage.tokens

    (lab.folder / "site/sitecustomize.py").write_text(
        textwrap.dedent(WITHOUT_NUMPY).replace('"typing_extensions",', "")
    )
    judged = lab.judged.copy()
    assert "graded again" in lab.run(new=2, numpy=False, harness=harness).stderr
    assert lab.judged - judged == {"new1": 1}


def test_the_checks_ahead_of_a_judge_are_made_again(lab, monkeypatch):
    """Its code and its base result are the same in both sandboxes, but it no longer loads."""
    monkeypatch.setitem(REPLIES, "steady", [f"import numpy\n{WRONG}", RIGHT])
    harness = 'validators = ["runs", { name = "judge", rubric = "Tidy." }]'
    lab.run(harness=harness)
    assert passes(lab.runs()["steady"]) == [False]
    lab.run(new=1, numpy=False, harness=harness)
    assert passes(lab.runs()["steady"]) == [False, True]
    assert lab.judged["hopeless"] == 1


def test_candidates_are_chosen_again_from_their_stored_replies_and_judgements(lab):
    lab.others = [RIGHT, RIGHT]
    harness = 'candidates = 2\nvalidators = ["base-tests", { name = "judge", rubric = "Clear." }]'
    lab.run(harness=harness)
    before, asked = lab.runs(), lab.asked.copy()
    lab.run(new=1, numpy=False, harness=harness)
    after = lab.runs()
    assert lab.asked == asked + Counter(new0=2)
    assert (lab.superseded().keys(), lab.judged["steady"]) == ({"breaks", "mends"}, 1)
    assert [call.name for call in after["steady"].calls] == ["judge"]
    assert (before["breaks"].degraded, after["breaks"].degraded) == (False, True)
    assert (sorted(passes(before["mends"])), passes(after["mends"])) == ([False, True], [True] * 2)
