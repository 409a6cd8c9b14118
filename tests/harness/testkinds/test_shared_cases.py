"""The shared benchmarks in users' shapes, and the answers that only fair rules pass."""

import json

import pytest

from evalmill import Reply
from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader
from evalmill.settings import GradingSettings
from evalmill_sandbox import open_sandbox
from tests.sandbox.boxes import KINDS
from tests.support.needs import need_docker, need_program, shared_file

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def passes(grader, benchmark, sample):
    (problem,) = (each for each in benchmark.problems if each.task_id == str(sample["task_id"]))
    return (await grader.grade_reply(problem, Reply(sample["solution"]), False))[1].plus


@pytest.mark.parametrize("kind", KINDS)
async def test_every_sample_has_its_outcome(kind):
    need_docker() if kind == "docker" else need_program("bwrap")
    files = sorted(shared_file("cases/benchmarks").glob("*.samples.jsonl"))
    assert files
    for path in files:
        benchmark = load_benchmark(str(path).replace(".samples", ""))
        async with open_sandbox(kind, slots=1, environment=benchmark.environment) as sandbox:
            for sample in lines_of(path):
                assert await passes(Grader(sandbox), benchmark, sample) == sample["passes"], sample


async def test_right_answers_that_the_dataset_fails_pass_under_fair_rules(sandbox, datasets):
    samples = lines_of(shared_file("cases/replies-fair.jsonl"))
    assert samples
    for sample in samples:
        benchmark = load_benchmark("mbpp+" if "Mbpp" in sample["task_id"] else "humaneval+")
        graders = [Grader(sandbox, GradingSettings(rules=rules)) for rules in ("authors", "fair")]
        assert [await passes(each, benchmark, sample) for each in graders] == [False, True], sample
