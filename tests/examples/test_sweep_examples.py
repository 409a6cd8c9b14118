"""The example sweeps through `evalmill run`, against a scripted server."""

import json
import tomllib

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.sweepfile import SweepReader
from tests.support.cluster import evalmill
from tests.support.needs import ROOT, need_program
from tests.support.scripted_model import ScriptedModel, count_tokens

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PLUGIN = ROOT / "examples/plugin"


def run(text, model, folder, env=None):
    """Each cell's runs, by its label."""
    need_program("bwrap")
    (folder / "sweep.toml").write_text(text.replace("http://localhost:8000/v1", model.url))
    done = evalmill(
        "run", "sweep.toml", "--out", "out.db", "--sandbox", "local", cwd=folder, env=env
    )
    assert done.returncode == 0, done.stdout + done.stderr
    with SweepReader(folder / "out.db") as reader:
        return {cell.label: list(reader.runs(cell)) for cell in reader.cells()}


def asked_about(problems, request):
    return next(each for each in problems if each.prompt.strip() in request.prompt)


def fenced(code):
    return f"```python\n{code}\n```"


def test_each_strategy_mends_what_the_script_lets_it(tmp_path):
    problems = load_benchmark("starter").problems
    flaws = {"none": None, "wrong": "return 'no'", "syntax": "return (", "raises": "1 / 0"}
    flaw_of = {each.task_id: list(flaws)[index % 4] for index, each in enumerate(problems)}
    first_seeds = {}

    def script(request):
        problem = asked_about(problems, request)
        flaw, has_feedback = flaw_of[problem.task_id], "did not pass" in request.prompt
        is_first = first_seeds.setdefault(problem.task_id, request.seed) == request.seed
        mended = (
            flaw == "none"
            or request.body["temperature"] == 0.1
            or (flaw == "wrong" and has_feedback)
            or (flaw == "syntax" and not has_feedback and not is_first)
        )
        broken = f"def {problem.entry_point}(*given):\n    {flaws[flaw]}"
        return fenced(problem.reference if mended else broken)

    text = (ROOT / "examples/compare-repair.toml").read_text().replace("samples = 2", "samples = 1")
    with ScriptedModel(script, models=MODEL) as model:
        cells = run(text, model, tmp_path)

    mends = {
        "resample": {"none", "syntax"},
        "feedback": {"none", "wrong"},
        "route": {"none", "wrong", "syntax"},
        "escalate": {"none", "wrong", "raises"},
        "best-of": set(flaws),
    }
    assert {
        label: {each.problem: each.attempts[each.chosen - 1].grade.plus for each in runs}
        for label, runs in cells.items()
    } == {
        label: {problem: flaw in mended for problem, flaw in flaw_of.items()}
        for label, mended in mends.items()
    }
    assert {each.stop_reason for each in cells["feedback"]} == {"passed", "repeated"}
    assert sum(request.seed in first_seeds.values() for request in model.requests) == len(problems)


def installed(folder):
    """What an editable install leaves, so that the test needs no package index."""
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    (info := folder / "evalmill_example_plugin-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(" = ".join(each) for each in points.items()), sep="\n", file=file)
    return {"PYTHONPATH": f"{folder}:{PLUGIN}"}


def test_a_sweep_names_a_plugins_agent_validator_strategy_selector_and_benchmark(tmp_path):
    problems = load_benchmark(str(PLUGIN / "evalmill_example_plugin/word_puzzles.jsonl")).problems
    spent = []

    def script(request):
        code = asked_about(problems, request).reference
        if request.prompt.startswith("Plan this in 2 steps"):
            reply = "THE PLAN"
        else:
            assert request.prompt.endswith("THE PLAN")
            padding = "" if "Explain the mistake" in request.prompt else "    pass\n" * 12
            reply = fenced(code + padding)
        spent.append(count_tokens(request.prompt) + count_tokens(reply))
        return reply

    with ScriptedModel(script, models=MODEL) as model:
        text = (PLUGIN / "sweep.toml").read_text()
        (runs,) = run(text, model, tmp_path, installed(tmp_path / "site")).values()

    assert {each.problem: [a.verdict.kind for a in each.attempts] for each in runs} == {
        "Words/0": ["too_long", "passed"] * 2,
        "Words/1": ["too_long", "passed"] * 2,
    }
    assert all(each.attempts[1].grade.plus for each in runs)
    assert all(each.attempts[1].standing == 2 for each in runs)
    assert len(spent) == 16
    assert sum(attempt.usage.tokens for each in runs for attempt in each.attempts) == sum(spent)


def test_a_worker_runs_the_static_checks_and_a_vote_of_judges(tmp_path):
    problem = load_benchmark("starter").problems[0]
    bodies = iter(
        [
            "nope",
            "0",
            "2.0 * (width + height)",
            "width + height + width + height",
            "2 * (width + height)",
        ]
    )

    def script(request):
        if request.model == "critic":
            issue = {"severity": "major", "text": "It repeats itself."}
            return json.dumps({"issues": [issue] if "height + width" in request.prompt else []})
        return fenced(f"{problem.prompt}    return {next(bodies)}")

    text = """
        benchmark = "starter"
        limit = 1
        [model]
        name = "author"
        url = "http://localhost:8000/v1"
        [[helper]]
        label = "critic"
        name = "critic"
        url = "http://localhost:8000/v1"
        [harness]
        max_attempts = 5
        validators = [
            { name = "vote", validators = [JUDGE, JUDGE] }, "types", "prompt-examples", "lint"
        ]
    """
    with ScriptedModel(script, models=["author", "critic"]) as model:
        judge = '{ name = "judge", model = "critic", rubric = "It is short." }'
        ((only,),) = run(text.replace("JUDGE", judge), model, tmp_path).values()

    kinds = [attempt.verdict.kind for attempt in only.attempts]
    assert kinds == ["lint", "wrong_answer", "type_error", "judge", "passed"]
    assert model.count == 5 + 2 * 2
    assert all(step.tokens for step in only.path[-6:] if step.node == "Validate")
