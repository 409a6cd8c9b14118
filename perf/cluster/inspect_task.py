"""The light problems as an Inspect task. It is run by Inspect's own environment, not by ours.

One container a sample and one command in it, as in Inspect's HumanEval. The tests are HumanEval+'s,
up to the first failure, with a second for each.
"""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import generate
from inspect_ai.util import sandbox

_TESTS = """
import json, math, signal, sys
job = json.load(sys.stdin)
def load(source):
    names = {"__name__": "candidate"}
    exec(source, names)
    return names[job["entry_point"]]
def close(one, other):
    if isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-7, abs_tol=job["atol"] or 1e-6)
    return type(other) in (list, tuple) and len(one) == len(other) and all(
        a == b or close(a, b) for a, b in zip(one, other)) and type(one) is type(other)
reference = load(job["prompt"] + job["canonical_solution"])
signal.setitimer(signal.ITIMER_VIRTUAL, 10)
candidate = load(job["code"])
for given in map(json.dumps, job["base_input"] + job["plus_input"]):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    expected = reference(*json.loads(given))
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    found = candidate(*json.loads(given))
    assert found == expected or close(found, expected)
"""


@scorer(metrics=[accuracy()])
def plus_tests(problems_file: str):
    lines = Path(problems_file).read_text().splitlines()
    problems = {each["task_id"]: each for each in map(json.loads, lines)}

    async def score(state, target):
        reply = state.output.completion
        code = reply.partition("```python\n")[2].partition("```")[0] or reply
        job = json.dumps(problems[state.sample_id] | {"code": code})
        try:
            result = await sandbox().exec(["python3", "-c", _TESTS], input=job, timeout=60)
        except TimeoutError:
            return Score(value=INCORRECT)
        return Score(value=CORRECT if result.success else INCORRECT)

    return score


@task
def light_problems(problems_file: str):
    problems = map(json.loads, Path(problems_file).read_text().splitlines())
    return Task(
        dataset=[Sample(each["prompt"], id=each["task_id"]) for each in problems],
        solver=generate(),
        scorer=plus_tests(problems_file),
    )
