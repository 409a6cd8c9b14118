"""Kills a run at each point in turn, resumes it in a new process, and prints what came of it.

A point is the end of a node, or the moment a reply inside a node has been recorded.
"""

import json
import os
import signal
import sys
import traceback
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from evalmill import Harness, Reply, ReviewNeeded, ask, pending_reviews
from evalmill.pipeline import Accumulate, Pipeline, Stage
from evalmill.validators import judge

KIND, FOLDER = sys.argv[1], Path(sys.argv[2])


@dataclass
class State:
    topics: list[str]
    drafts: Accumulate[str] = field(default_factory=list)
    final: str = ""


def live(folder, dies_at):
    points = count(1)

    def point(_=None):
        if next(points) == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    async def model(prompt, context):
        with (folder / "calls").open("a") as log:
            log.write(json.dumps([prompt, context.seed]) + "\n")
        text = f"draft {context.attempt} with seed {context.seed}"
        if prompt.startswith("Review an answer"):
            issue = {"severity": "major", "text": f"Not yet ({context.seed})."}
            text = json.dumps({"issues": [] if context.attempt == 2 else [issue]})
        return Reply(text, len(prompt), len(text), cost=0.01)

    async def team(prompt):
        plan = await ask(model, f"Plan: {prompt}")
        point()
        return await ask(model, plan.text)

    critic = judge(model, "Good.")
    options = {"checkpoint": folder / "run.jsonl", "on_step": point}
    while True:
        try:
            if KIND == "degrades":
                result = Harness(team, [critic, lambda output: False]).run_sync("task", **options)
                return result.output, result
            pipeline = Pipeline(
                State,
                Stage(
                    "draft",
                    Harness(team, critic),
                    each="topics",
                    limit=1,
                    prompt="{item}",
                    writes="drafts",
                ),
                Stage(
                    "join",
                    Harness(model, critic, 1, review="always"),
                    prompt="{drafts}",
                    writes="final",
                ),
            )
            result = pipeline.run_sync(State(["a", "b"]), **options)
            return vars(result.state), result
        except ReviewNeeded:
            (review,) = pending_reviews(folder / "run.jsonl")
            review.retry("Again.") if len(review.attempts) == 1 else review.accept()


def in_a_process(folder, dies_at):
    if (child := os.fork()) == 0:
        try:
            answer, result = live(folder, dies_at)
            path = [(step.stage, step.node, step.attempt, step.tokens) for step in result.path]
            (folder / "result").write_text(json.dumps({"answer": answer, "path": path}))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


for dies_at in range(1, 200):
    folder = FOLDER / str(dies_at)
    folder.mkdir()
    killed = in_a_process(folder, dies_at) == -signal.SIGKILL
    if killed:
        in_a_process(folder, None)
    calls = (folder / "calls").read_text().splitlines()
    print(json.dumps(json.loads((folder / "result").read_text()) | {"calls": calls}), flush=True)
    if not killed:
        break
