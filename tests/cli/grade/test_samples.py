import gzip
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from evalmill.benchmarks import load_benchmark
from tests.support.made_sweeps import evalmill, report_json
from tests.support.needs import ROOT, need_docker, shared_file
from tests.support.processes import wait_until_gone

pytestmark = pytest.mark.slow

RIGHT = "def digit_sum(n):\n    return sum(map(int, str(abs(n))))\n"
BASE_ONLY = "def digit_sum(n):\n    return sum(map(int, str(n)))\n"


def sample(solution, task_id="Starter/6"):
    return {"task_id": task_id, "solution": solution}


def test_verdicts_come_in_the_inputs_order_and_the_report_agrees(save, grade):
    samples = save(
        sample(f"Here:\n```python\n{RIGHT}```"),
        {"task_id": "Starter/0", "completion": "    return 2 * (width + height)", "seed": 1},
        sample(BASE_ONLY),
        sample("No idea."),
        sample(RIGHT),
    )
    done = grade(samples, "--benchmark", "starter", "--out", "graded.db", "--jobs", 1, "--json")
    assert [tuple(each.values())[:4] for each in done.verdicts] == [
        ("Starter/6", True, True, "passed"),
        ("Starter/0", True, True, "passed"),
        ("Starter/6", True, False, "runtime_error"),
        ("Starter/6", False, False, "no_code"),
        ("Starter/6", True, True, "passed"),
    ]
    assert list(done.verdicts[2]) == ["task_id", "base", "plus", "kind", "reason", "doubt"]
    assert "ValueError" in done.verdicts[2]["reason"]
    [cell] = json.loads(done.out)["cells"]
    assert cell["baseline"]["base"]["pass@1"]["mean"] == (3 / 4 + 1) / 2
    assert cell["baseline"]["plus"]["pass@1"]["mean"] == (2 / 4 + 1) / 2
    assert report_json("graded.db")["cells"] == [cell]


def test_a_folder_is_graded_and_its_coverage_is_stated(tmp_path, grade):
    (tmp_path / "run" / "Starter_6").mkdir(parents=True)
    for number, code in enumerate([BASE_ONLY, RIGHT]):
        (tmp_path / "run" / "Starter_6" / f"{number}.py").write_text(code)
    done = grade("run")
    assert [(each["task_id"], each["plus"]) for each in done.verdicts] == [
        ("Starter/6", False),
        ("Starter/6", True),
    ]
    assert re.search(r"\b1 of (the )?12\b", done.out)
    assert "pass@1" in done.out


def test_every_reference_of_starter_passes(save, grade):
    problems = load_benchmark("starter").problems
    done = grade(save(*(sample(each.reference, each.task_id) for each in problems)))
    assert done.kinds == ["passed"] * 12
    assert "Covers" not in done.out


def test_as_is_takes_a_reply_for_a_program(tmp_path, save, grade):
    samples = save(sample(f"```python\n{RIGHT}```"), sample(RIGHT + "assert 0"), sample(RIGHT))
    (tmp_path / "samples.gz").write_bytes(gzip.compress(samples.read_bytes()))
    assert grade("samples.gz", "--as-is").kinds == ["syntax_error", "runtime_error", "passed"]


def test_with_prompt_gives_a_solution_the_prompts_imports(save, grade):
    problem = {
        "task_id": 7,
        "prompt": 'import math\ndef root(x):\n    """The root."""\n',
        "entry_point": "root",
        "canonical_solution": "    return x ** 0.5",
        "base_input": [[4]],
    }
    samples = save(sample("def root(x):\n    return math.sqrt(x)", 7), sample("", "Other/1"))
    flags = ["--benchmark", save(problem, name="mine.jsonl"), "--skip-unknown"]
    assert grade(samples, *flags).kinds == ["runtime_error"]
    done = grade(samples, *flags, "--with-prompt")
    assert done.kinds == ["passed"]
    assert "left out: 1 (Other/1)" in done.err


def test_every_shared_case_gets_its_expected_kind(datasets, grade):
    need_docker()
    path = shared_file("cases/replies.jsonl")
    cases = list(map(json.loads, path.read_text().splitlines()))
    kinds = grade(path, "--sandbox", "docker").kinds
    got = {case["case"]: kind for case, kind in zip(cases, kinds, strict=True)}
    assert got == {case["case"]: case["expect"] for case in cases}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--verdicts", "samples.jsonl"], "is one of the inputs"),
        (["--verdicts", "none/v.jsonl"], "does not exist"),
        (["--out", "taken.db"], "already exists"),
        (["--out", "same", "--verdicts", "same"], "Give each its own file"),
        (["--task-seconds", "0"], "--task-seconds is 0"),
    ],
)
def test_a_bad_flag_stops_the_command_and_changes_nothing(tmp_path, save, flags, message):
    samples = save(sample(RIGHT))
    save({}, name="taken.db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in evalmill("grade", samples, *flags, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_sandbox_is_an_error_and_a_bad_line_is_found_before_it(save, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = evalmill("grade", save(sample(RIGHT)), "--verdicts", "v.jsonl", status=1)
    assert "bubblewrap" in done.stderr
    assert not done.stdout
    assert "line 2" in evalmill("grade", save(sample(RIGHT), {}), status=2).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("background", [False, True])
def test_stopping_leaves_no_process_and_no_file(tmp_path, save, monkeypatch, stop, background):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    samples = save(sample("def digit_sum(n):\n    while True: pass\n"))
    flags = ["--min-test-seconds", "50", "--verdicts", "v.jsonl", "--out", "out.db"]
    command = [sys.executable, "-m", "evalmill_cli", "grade", samples, *flags]
    if background:  # A script's `command &` starts with SIGINT ignored.
        command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        started = set()
        while not _spinning(started):
            assert process.poll() is None
            started.update(process.children(recursive=True))
            time.sleep(0.05)
        os.killpg(process.pid, stop)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in said
    wait_until_gone(started)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["samples.jsonl", "tmp"]


def _spinning(processes):
    for each in processes:
        with suppress(psutil.Error):
            if each.cpu_times().user > 0.7:
                return True
    return False


def test_the_manuals_example_gives_the_verdicts_that_it_shows(tmp_path):
    page = (ROOT / "docs" / "grading.md").read_text()
    samples, verdicts = re.findall(r"```json\n(.*?\n)```", page, re.DOTALL)
    (tmp_path / "samples.jsonl").write_text(samples)
    evalmill(*re.search(r"^evalmill (grade .*)", page, re.MULTILINE)[1].split())
    assert (tmp_path / "verdicts.jsonl").read_text() == verdicts
