"""The limits that a box inherits: a hard one that is too low is refused, a soft one is raised."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader, GradingCache
from evalmill.settings import GradingSettings
from evalmill_sandbox import SandboxError
from tests.harness.grading.made_problems import DOUBLE, problem
from tests.harness.grading.test_host_shortage import patient
from tests.harness.grading.test_hostile import program
from tests.sandbox.boxes import opened, value
from tests.sandbox.hosts import inherit, own_group
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import sweep_toml

pytestmark = pytest.mark.slow

GB = 1 << 30
RESERVES_3_GB = program("import mmap\nmmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE)\nreturn 2 * x")
TOO_LOW = {
    "as": (2 * GB, "-v"),
    "data": (2 * GB, "-d"),
    "fsize": (1 << 20, "-f"),
    "cpu": (30, "-t"),
    "nofile": (100, "-n"),
    "nproc": (200, "-u"),
}
# Docker has no limit on address space, and `nproc` would count all of this user's processes.
HARD = [
    *(("local", name) for name in TOO_LOW),
    *(("unsafe", name) for name in ("as", "nofile")),
    *(("docker", name) for name in ("data", "nofile")),
]


@pytest.mark.parametrize(("kind", "name"), HARD)
async def test_a_hard_limit_below_the_promise_is_an_error_that_names_it(kind, name, monkeypatch):
    most, flag = TOO_LOW[name]
    inherit(monkeypatch, name, most, most)
    with pytest.raises(SandboxError, match=f"Raise `ulimit {flag}`") as caught:
        async with opened(kind) as sandbox:
            await Grader(sandbox).grade(DOUBLE, DOUBLE.reference)
    assert ("default-ulimits" in str(caught.value)) == (kind == "docker")


async def test_a_refusal_is_not_tried_again_and_not_remembered(monkeypatch, tmp_path):
    with monkeypatch.context() as patch, closing(GradingCache(tmp_path)) as cache:
        inherit(patch, "as", 2 * GB, 2 * GB)
        async with opened("local") as sandbox:
            with pytest.raises(SandboxError, match=r"2048 MB.* 4097 MB.*or lower memory_mb"):
                await Grader(sandbox, cache=cache).check_cases(RESERVES_3_GB, "f", [((1,), 2)])
            assert (sandbox.faults, sandbox.replaced) == (1, 0)
    async with opened("local") as sandbox:
        with closing(GradingCache(tmp_path)) as cache:
            verdict = await Grader(sandbox, cache=cache).check_cases(
                RESERVES_3_GB, "f", [((1,), 2)]
            )
    assert verdict.passed


async def test_lowering_memory_mb_is_a_fix_unless_the_reference_needs_more(monkeypatch):
    inherit(monkeypatch, "as", 2 * GB, 2 * GB)
    async with opened("local") as sandbox:
        grader = Grader(sandbox, GradingSettings(memory_mb=1024))
        assert (await grader.grade(DOUBLE, DOUBLE.reference)).plus
        assert not (await grader.grade(DOUBLE, RESERVES_3_GB)).plus
        with pytest.raises(SandboxError, match="ulimit -v"):
            await grader.grade(problem("def f(x): return len(bytes(3 << 30))"), DOUBLE.reference)


async def test_a_tree_needs_its_reserve_of_address_space(monkeypatch):
    inherit(monkeypatch, "as", 8 * GB, 8 * GB)
    async with opened("local") as sandbox:
        assert await value(sandbox, "f = lambda: 1") == 1
        with pytest.raises(SandboxError, match=r"Raise `ulimit -v`\.$"):
            await value(sandbox, "f = lambda: 1", tree=True)


@pytest.mark.parametrize(("kind", "name"), [("local", "as"), ("local", "data"), ("docker", "data")])
async def test_a_soft_limit_is_raised(kind, name, monkeypatch):
    inherit(monkeypatch, name, 2 * GB)
    async with opened(kind) as sandbox:
        assert (await Grader(sandbox).grade(DOUBLE, RESERVES_3_GB)).plus


@pytest.mark.parametrize("kind", ["calls", "stdio"])
async def test_a_hosts_small_stack_changes_no_verdict(kind, monkeypatch, tmp_path):
    source = (
        "import functools, sys\nsys.setrecursionlimit(10**8)\n"
        "down = functools.cache(lambda n: n and down(n - 1))\n"
        "def f(x): return down(DEPTH) + 2 * x\n"
    )
    task = problem(DOUBLE.reference, [(1,)])
    if kind == "stdio":
        row = {"task_id": "s", "prompt": "Double it.", "inputs": ["1"], "outputs": ["2"]}
        (tmp_path / "own.jsonl").write_text(json.dumps(row))
        [task] = load_benchmark(str(tmp_path / "own.jsonl")).problems
        source += "print(f(int(input())))\n"
    source += "import signal\nsignal.signal(signal.SIGALRM, print)\n"
    deep, endless = (source.replace("DEPTH", depth) for depth in ("50000", "-1"))
    for most in (None, 8 << 20):
        if most:
            inherit(monkeypatch, "stack", most, most)
        async with opened("local") as sandbox:
            grader = patient(sandbox)
            assert (await grader.grade(task, deep)).plus
            assert (await grader.grade(task, endless)).kind == "crash"


async def test_a_large_stack_of_the_hosts_takes_no_room_from_threads(monkeypatch):
    inherit(monkeypatch, "stack", GB)
    body = "for _ in range(8): threading.Thread(target=time.sleep, args=[60]).start()\nreturn 2 * x"
    async with opened("local") as sandbox:
        assert (await Grader(sandbox).grade(problem(DOUBLE.reference, [(1,)]), program(body))).plus


def evalmill(prefix, *arguments):
    command = [*prefix, sys.executable, "-c", "from evalmill_cli.main import main; main()"]
    command += [*map(str, arguments), "--sandbox", "local"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def prlimit(*flags):
    need_program("bwrap")
    return [need_program("prlimit"), *flags]


def findings(done):
    checks = json.loads(done.stdout)["checks"]
    return [f"{each['status']}: {each['detail']}" for each in checks if each["check"] == "sandbox"]


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path))
    problems = load_benchmark("starter").problems
    rows = [json.dumps({"task_id": each.task_id, "solution": each.reference}) for each in problems]
    (tmp_path / "samples.jsonl").write_text("\n".join(rows))
    return tmp_path / "samples.jsonl"


def test_grade_stops_with_the_cause_and_the_fix(samples):
    done = evalmill(prlimit(f"--as={3 * GB}"), "grade", samples, "--benchmark", "starter")
    assert (done.returncode, done.stdout) == (1, "")
    assert "ulimit -v" in done.stderr and "Traceback" not in done.stderr


def test_run_stops_before_it_asks_the_model(tmp_path):
    with ScriptedModel("") as model:
        toml = sweep_toml(tmp_path, model.url)
        done = evalmill(prlimit(f"--as={3 * GB}"), "run", toml, "--out", tmp_path / "out.db")
    assert (done.returncode, model.count, "ulimit -v" in done.stderr) == (1, 0, True)


def test_grade_raises_its_own_soft_limit_on_descriptors(samples):
    options = ("--benchmark", "starter", "--jobs", "4")
    assert evalmill(prlimit("--nofile=16:"), "grade", samples, *options).returncode == 0


def test_doctor_judges_the_host_by_the_sweeps_own_limits(tmp_path):
    sweep, low = tmp_path / "sweep.toml", prlimit(f"--as={3 * GB}")
    for memory_mb, refused in ((4096, True), (1024, False)):
        sweep.write_text(
            f"benchmark = 'starter'\n[grading]\nmemory_mb = {memory_mb}\n"
            "[model]\nname = 'm'\nendpoint = 'elsewhere'\n"
        )
        works, *limits = findings(evalmill(low, "doctor", sweep, "--json"))
        assert works.startswith("ok")
        assert [line.startswith("failed") and "ulimit -v" in line for line in limits] == [
            True
        ] * refused


def test_doctor_warns_of_a_control_group_that_is_below_the_promise():
    need_program("bwrap")
    with own_group() as group:
        group.limit_processes(200)
        group.limit_memory(1024)
        _, trees, memory = findings(evalmill(group.prefix, "doctor", "--json"))
    assert trees.startswith("warning: scripts and suites") and "pids limit" in trees
    assert memory.startswith("warning: the host has 1024 MB")
