from dataclasses import replace

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.reply import Reply
from evalmill.settings import GradingSettings
from evalmill.sweepfile import SweepReader, write_sweep
from evalmill.sweepfile.records import FailedRun
from tests.support.made_sweeps import evalmill, make_info, make_results, make_run
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml

pytestmark = pytest.mark.slow

PROBLEM = load_benchmark("starter").problems[3]
RIGHT = "def clamp(value, low, high):\n    return sorted([value, low, high])[1]\n"
HARDER = {
    "task_id": PROBLEM.task_id,
    "prompt": "def clamp(value, low, high):\n",
    "entry_point": "clamp",
    "canonical_solution": "    return max(low, min(value, high))",
    "base_input": [[1, 2, 3]],
    "plus_input": [[2, 3, 1]],
}
FAILURE = FailedRun(PROBLEM.task_id, 1, "model", "refused")


@pytest.fixture
def sweep(tmp_path):
    """One run whose three attempts were all graded wrong, and one run that failed."""
    run = make_run(PROBLEM.task_id, 0, "twr")
    replies = [
        Reply(RIGHT[:-9], finish_reason="length"),
        Reply(f"```python\n{RIGHT}```", finish_reason="stop"),
        Reply(RIGHT, finish_reason="length"),
    ]
    attempts = (replace(each, reply=new) for each, new in zip(run.attempts, replies, strict=True))
    run = replace(run, attempts=tuple(attempts))
    cell = make_results(["w"], samples=2, problems=(PROBLEM.task_id,)).cell
    info = make_info(grading=GradingSettings(as_is=True, task_seconds=30))
    path = tmp_path / "old.db"
    write_sweep(path, info, [cell], [(1, run)], {1: [PROBLEM]}, failures={1: [FAILURE]})
    return path


def contents(path):
    with SweepReader(path) as reader:
        [cell] = reader.cells()
        [run] = reader.runs(cell)
        return reader.info, run, reader.failures(cell)


def test_only_the_grades_change_and_the_old_file_is_untouched(sweep, grade):
    before = sweep.read_bytes()
    done = grade(sweep, "--no-as-is", "--out", "new.db")
    assert done.kinds == ["truncated", "passed", "passed"]
    assert [each["attempt"] for each in done.verdicts] == [1, 2, 3]
    assert sweep.read_bytes() == before
    (_, old, _), (info, new, failures) = contents(sweep), contents("new.db")
    assert info.grading == GradingSettings(task_seconds=30)
    assert failures == [FAILURE]
    assert [each.grade.plus for each in new.attempts] == [False, True, True]
    pairs = zip(new.attempts, old.attempts, strict=True)
    undone = tuple(replace(now, grade=then.grade, code=then.code) for now, then in pairs)
    assert replace(new, attempts=undone) == old


def test_a_real_sweep_grades_the_same_again_with_its_model_gone(tmp_path):
    with ScriptedModel(seeded_script()) as model:
        toml = sweep_toml(tmp_path, model.url, top="limit = 3", harness="max_attempts = 2")
        evalmill("run", toml, "--out", "ran.db")
    evalmill("grade", "ran.db", "--out", "again.db")
    assert len(outcomes("ran.db")) == 6
    assert outcomes("again.db") == outcomes("ran.db")


def test_imported_verdicts_that_are_graded_again_are_ours(sweep, grade, tmp_path):
    info, run, _ = contents(sweep)
    cell = make_results(["w"], problems=(PROBLEM.task_id,)).cell
    imported = tmp_path / "imported.db"
    write_sweep(imported, replace(info, origin="imported"), [cell], [(1, run)], {1: [PROBLEM]})
    assert "were imported" not in grade(imported, "--out", "new.db").out
    assert contents("new.db")[0].origin == "graded"


def test_a_sweep_keeps_its_own_settings(sweep, grade):
    assert grade(sweep).kinds == ["truncated", "syntax_error", "passed"]


def test_a_benchmark_replaces_the_stored_problems(sweep, save, grade):
    last = grade(sweep, "--benchmark", save(HARDER, name="harder.jsonl")).verdicts[-1]
    assert (last["base"], last["plus"]) == (True, False)
    other = save(HARDER | {"task_id": "Other/0"}, name="other.jsonl")
    assert "does not have" in evalmill("grade", sweep, "--benchmark", other, status=2).stderr


def test_graded_samples_grade_the_same_from_their_sweep_file(save, grade):
    body = "    return max(low, min(value, high))"
    samples = save(*({"task_id": "Starter/3", key: body} for key in ("completion", "solution")))
    assert grade(samples, "--out", "first.db").kinds == ["passed", "syntax_error"]
    harder = save(HARDER, name="harder.jsonl")
    assert grade("first.db", "--benchmark", harder).kinds == ["passed", "syntax_error"]
