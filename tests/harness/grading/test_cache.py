"""What is computed once, and what makes it be computed again."""

import asyncio
import contextlib
import subprocess
import sys
from dataclasses import replace

import pytest

from evalmill.benchmarks.inputs import encode_inputs
from evalmill.grading import Grader, GradingCache
from evalmill.grading.disk import Disk
from evalmill.settings import GradingSettings
from tests.harness.grading.made_problems import DOUBLE, Watched, problem

on_the_sandboxs_loop = pytest.mark.asyncio(loop_scope="module")

RIGHT = "def f(x): return x + x"


async def grade_once(sandbox, folder, task=DOUBLE, code=RIGHT, settings=None, fingerprint=None):
    watched = Watched(sandbox)
    watched.fingerprint = fingerprint or sandbox.fingerprint
    with contextlib.closing(GradingCache(folder)) as cache:
        return await Grader(watched, settings, cache=cache).grade(task, code), watched


@on_the_sandboxs_loop
async def test_identical_programs_that_arrive_together_run_once(sandbox):
    watched, cache = Watched(sandbox), GradingCache(max_bytes=0)
    grader = Grader(watched, cache=cache)
    grades = await asyncio.gather(*(grader.grade(DOUBLE, RIGHT) for _ in range(20)))
    assert all(grade.plus for grade in grades)
    assert (watched.count(), watched.count("reference")) == (2, 2)
    assert (cache.misses, cache.hits) == (2, 38)


@on_the_sandboxs_loop
async def test_a_twin_takes_over_from_a_cancelled_caller(sandbox):
    grader = Grader(sandbox)
    first, twin = (asyncio.create_task(grader.grade(DOUBLE, RIGHT)) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert (await twin).plus


@on_the_sandboxs_loop
async def test_a_grade_reuses_the_check_and_needs_no_plus_outputs_after_a_failure(sandbox):
    watched = Watched(sandbox)
    grader = Grader(watched)
    await grader.check(DOUBLE.visible, "def f(x): return 0")
    await grader.grade(DOUBLE, "def f(x): return 0")
    assert (watched.count(), watched.count("reference")) == (1, 1)


@on_the_sandboxs_loop
async def test_verdicts_and_reference_outputs_outlive_the_process(sandbox, tmp_path):
    first, _ = await grade_once(sandbox, tmp_path)
    again, watched = await grade_once(sandbox, tmp_path)
    assert (again, watched.jobs) == (first, [])
    _, watched = await grade_once(sandbox, tmp_path, code="def f(x): return x * 2")
    assert (watched.count(), watched.count("reference")) == (2, 0)


@on_the_sandboxs_loop
@pytest.mark.parametrize(
    "change",
    [
        {"code": RIGHT + " + 1"},
        {"fingerprint": "another"},
        {"task": replace(DOUBLE, reference="def f(x): return x")},
        {"task": replace(DOUBLE, base_inputs=encode_inputs([[7]]))},
        {"task": replace(DOUBLE, plus_inputs=encode_inputs([[7]]))},
        {"task": replace(DOUBLE, atol=0.5)},
        {"task": replace(DOUBLE, rule="anything")},
        {"settings": GradingSettings(min_test_seconds=2)},
        {"settings": GradingSettings(reference_factor=2)},
        {"settings": GradingSettings(task_seconds=30)},
        {"settings": GradingSettings(memory_mb=512)},
    ],
)
async def test_all_that_can_change_a_verdict_is_in_the_key(sandbox, tmp_path, change):
    await grade_once(sandbox, tmp_path)
    _, watched = await grade_once(sandbox, tmp_path, **change)
    assert watched.count()


@on_the_sandboxs_loop
@pytest.mark.slow
async def test_the_cache_forgets_when_the_version_of_the_rules_changes(
    sandbox, tmp_path, monkeypatch
):
    await grade_once(sandbox, tmp_path)
    assert (await grade_once(sandbox, tmp_path))[1].jobs == []
    monkeypatch.setattr("evalmill.grading.grader.RULES", "later")
    _, watched = await grade_once(sandbox, tmp_path)
    assert (watched.count(), watched.count("reference")) == (2, 2)


@on_the_sandboxs_loop
async def test_on_a_slow_problem_comments_and_layout_do_not_cost_a_run(sandbox):
    slow = "import time\ndef f(x):\n    while time.process_time() < 0.2: pass\n    return 2 * x"
    task, watched = problem(slow, plus=[]), Watched(sandbox)
    grader = Grader(watched)
    for code in (RIGHT, "# Twice.\ndef f(x):\n    return (x+x)\n"):
        assert (await grader.grade(task, code)).plus
    assert watched.count() == 1
    assert "line 1" in (await grader.grade(task, "def f(x): 1 / 0")).reason
    assert "line 2" in (await grader.grade(task, "def f(x):\n    1 / 0")).reason


@on_the_sandboxs_loop
async def test_workers_share_verdicts(sandbox):
    class Shared(dict):
        async def once(self, key, compute):
            if key not in self:
                self[key] = await compute()
            return self[key]

    shared, workers = Shared(), [Watched(sandbox), Watched(sandbox)]
    for worker in workers:
        cache = GradingCache(shared=shared, max_bytes=0)
        verdict = await Grader(worker, cache=cache).check(DOUBLE, "def f(x): return 2")
        assert (verdict.kind, verdict.score) == ("wrong_answer", 0.25)
    assert workers[0].jobs and not workers[1].jobs


@on_the_sandboxs_loop
async def test_a_damaged_cache_is_started_anew(sandbox, tmp_path):
    await grade_once(sandbox, tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(b"not a database" * 1000)
    assert (await grade_once(sandbox, tmp_path))[0].plus
    assert not (await grade_once(sandbox, tmp_path))[1].jobs


@on_the_sandboxs_loop
async def test_a_changed_entry_is_not_believed(sandbox, tmp_path):
    first, _ = await grade_once(sandbox, tmp_path, code="def f(x): return 0")
    path = tmp_path / "verdicts-1.db"
    assert b"[false" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"[false", b"[true "))
    assert (await grade_once(sandbox, tmp_path, code="def f(x): return 0"))[0] == first


@on_the_sandboxs_loop
async def test_grading_goes_on_where_no_cache_can_be_made(sandbox, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert (await grade_once(sandbox, tmp_path / "file" / "cache"))[0].plus
    assert "EVALMILL_CACHE" in caplog.text


def test_the_file_stays_within_its_size_and_keeps_the_newest(tmp_path):
    path = tmp_path / "cache.db"
    for batch in range(10):
        with contextlib.closing(Disk(path, 500_000)) as disk:
            for number in range(50):
                disk.put(f"{batch}/{number}", bytes(3000))
    assert path.stat().st_size < 800_000
    with contextlib.closing(Disk(path, 500_000)) as disk:
        assert (disk.get("0/0"), disk.get("9/49")) == (None, bytes(3000))


WRITER = """
import sys
from pathlib import Path
from evalmill.grading.disk import Disk
input()
for batch in range(10):
    disk = Disk(Path(sys.argv[1]), 1 << 24)
    for number in range(20):
        disk.put(f"{sys.argv[2]}/{batch}/{number}", b"value")
    disk.close()
"""


@pytest.mark.slow
def test_processes_write_to_one_file_together(tmp_path):
    path, names = tmp_path / "cache.db", "abc"
    command = [sys.executable, "-c", WRITER, path]
    writers = [subprocess.Popen([*command, name], stdin=subprocess.PIPE) for name in names]
    for writer in writers:
        with writer.stdin as start:
            start.write(b"\n")
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with contextlib.closing(Disk(path, 1 << 24)) as disk:
        keys = [f"{name}/{batch}/{n}" for name in names for batch in range(10) for n in range(20)]
        assert {disk.get(key) for key in keys} == {b"value"}
