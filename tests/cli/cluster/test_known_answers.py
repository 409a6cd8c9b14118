"""All of HumanEval+, against a script whose right and wrong answers are known."""

import gzip
import json
from statistics import fmean, stdev

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.hashing import derive_seed
from tests.support.cluster import evalmill
from tests.support.needs import need_docker, shared_file
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, sweep_toml

pytestmark = pytest.mark.slow

SAMPLES, ATTEMPTS = 2, 3
RIGHT, WRONG, OVERFIT = "right", "wrong", "overfit"


def answer_for(seed):
    return (RIGHT, WRONG, WRONG, OVERFIT, WRONG)[seed % 5]


def program(problem, answer, base_calls):
    name = problem.entry_point
    if answer == RIGHT:
        return problem.reference
    if answer == WRONG:
        return f"def {name}(*given):\n    raise ValueError('no idea')\n"
    # Right for the base inputs, and for nothing else.
    return (
        f"{problem.reference}\n\nright, depth = {name}, 0\n\n"
        f"def {name}(*given):\n    global depth\n"
        f"    assert depth or repr(list(given)) in {base_calls!r}\n"
        "    depth += 1\n    result = right(*given)\n    depth -= 1\n    return result\n"
    )


def expected_run(task_id, sample):
    """The first answer, and the one that the harness ends with."""
    seeds = [derive_seed(derive_seed(0, task_id, sample), n + 1) for n in range(ATTEMPTS)]
    answers = [answer_for(seed) for seed in seeds]
    return answers[0], next((each for each in answers if each != WRONG), WRONG)


def sweep(folder, dataset, script):
    folder.mkdir()
    with ScriptedModel(script) as model:
        toml = sweep_toml(folder, model.url, samples=SAMPLES, top='benchmark = "humaneval+"')
        env = {"HUMANEVAL_OVERRIDE_PATH": str(dataset)}
        done = evalmill("run", toml, "--json", "--sandbox", "docker", cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    requests = sorted(json.dumps(request.body, sort_keys=True) for request in model.requests)
    return json.loads(done.stdout)["cells"][0], requests, outcomes(folder / "sweep.db")


@pytest.mark.timeout(1200)
def test_the_figures_are_exact_and_the_hidden_tests_steer_nothing(tmp_path, datasets):
    need_docker()
    dataset = shared_file("data/HumanEvalPlus.jsonl.gz")
    with gzip.open(dataset, "rt") as file:
        lines = [json.loads(line) for line in file]
    base_calls = {line["task_id"]: sorted(map(repr, line["base_input"])) for line in lines}
    problems = sorted(load_benchmark("humaneval+").problems, key=lambda each: -len(each.prompt))

    def script(request):
        problem = next(each for each in problems if each.prompt.strip() in request.prompt)
        code = program(problem, answer_for(request.seed), base_calls[problem.task_id])
        return f"```python\n{code}\n```"

    cell, requests, found = sweep(tmp_path / "real", dataset, script)

    assert (cell["runs"]["done"], cell["runs"]["failed"]) == (164 * SAMPLES, 0)
    runs = [[expected_run(each.task_id, n) for n in range(SAMPLES)] for each in problems]
    for tests, passing in (("plus", {RIGHT}), ("base", {RIGHT, OVERFIT})):
        baseline = [fmean(first in passing for first, _ in its) for its in runs]
        harness = [fmean(last in passing for _, last in its) for its in runs]
        gain = [after - before for before, after in zip(baseline, harness, strict=True)]
        for figure, scores in (
            (cell["baseline"][tests]["pass@1"], baseline),
            (cell["harness"][tests]["pass@1"], harness),
            (cell["gain"][tests], gain),
        ):
            assert 0.1 < figure["mean"] == pytest.approx(fmean(scores), abs=1e-12)
            assert figure["se"] == pytest.approx(stdev(scores) / 164**0.5, abs=1e-12)

    # With plus tests that an overfit answer passes, the grades change and nothing else may.
    other = tmp_path / "other.jsonl"
    changed = ({**line, "plus_input": line["base_input"][:1]} for line in lines)
    other.write_text("".join(json.dumps(line) + "\n" for line in changed))
    other_cell, other_requests, other_found = sweep(tmp_path / "other", other, script)

    def decisions(outcomes):
        return {run: (*its[:4], [a[:3] for a in its[4]]) for run, its in outcomes.items()}

    assert other_requests == requests
    assert decisions(other_found) == decisions(found)
    assert other_cell["harness"]["plus"] == cell["harness"]["base"] != cell["harness"]["plus"]
