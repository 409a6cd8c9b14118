"""EvalPlus itself, confined by bubblewrap, reads what we export."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.in_process import evalmill, report_json
from tests.support.needs import need_program, shared_file

pytestmark = pytest.mark.slow

# Problems with quick tests, so that no verdict depends on EvalPlus's wall-clock limits.
PROBLEMS = [f"HumanEval/{number}" for number in (0, 3, 9, 18, 26, 48)]
# It ends with _exit, since EvalPlus leaves a thread that sleeps for 20 seconds.
REFEREE = """
import os, sys
from evalplus.evaluate import evaluate
for samples in sys.argv[1:]:
    evaluate("humaneval", samples, parallel=2, min_time_limit=10)
sys.stdout.flush()
os._exit(0)
"""


def evalplus(folder, dataset, *samples):
    shown = {"/usr", "/lib", "/lib64", "/bin", "/etc/ld.so.cache", sys.prefix, sys.base_prefix}
    command = [need_program("bwrap"), "--unshare-all", "--die-with-parent", "--clearenv"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in sorted(shown):
        command += ["--ro-bind-try", path, path]
    command += ["--bind", folder, "/data", "--chdir", "/data", "--setenv", "HOME", "/tmp"]
    command += ["--setenv", "HUMANEVAL_OVERRIDE_PATH", dataset]
    command += ["--setenv", "OPENBLAS_NUM_THREADS", "1", sys.executable, "-c", REFEREE, *samples]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def verdicts(path):
    return {
        task_id: [
            (each["base_status"] == "pass", each["base_status"] == each["plus_status"] == "pass")
            for each in results
        ]
        for task_id, results in json.loads(path.read_text())["eval"].items()
    }


def only_our_problems(lines):
    return "".join(line for line in lines if json.loads(line)["task_id"] in PROBLEMS)


def test_evalplus_grades_our_samples_as_we_did_and_reads_our_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gzip.open(shared_file("data/HumanEvalPlus.jsonl.gz"), "rt") as lines:
        Path("light.jsonl").write_text(only_our_problems(lines))
    with shared_file("data/samples/humaneval-qwen2.5-1.5b.raw.jsonl").open() as lines:
        Path("replies.jsonl").write_text(only_our_problems(lines))
    grade = ["grade", "replies.jsonl", "--benchmark", "light.jsonl", "--sandbox", "local"]
    subprocess.run([sys.executable, "-m", "evalmill_cli", *grade, "--out", "a.db"], check=True)
    evalmill("export", "a.db", "--format", "evalplus-samples", "--out", "samples.jsonl")
    evalmill("export", "a.db", "--format", "evalplus-results", "--out", "ours_eval_results.json")

    # Given ours.jsonl, EvalPlus finds the results beside it, and prints their scores.
    printed = evalplus(tmp_path, "light.jsonl", "samples.jsonl", "ours.jsonl")

    ours = verdicts(Path("ours_eval_results.json"))
    assert verdicts(Path("samples_eval_results.json")) == ours
    assert len({verdict for each in ours.values() for verdict in each}) == 3
    scores = report_json("a.db")["cells"][0]["baseline"]
    lines = [
        f"pass@{k}:\t{scores[suite][f'pass@{k}']['mean']:.3f}"
        for suite in ("base", "plus")
        for k in (1, 10)
    ]
    assert [line for line in printed.splitlines() if line.startswith("pass@")] == lines * 2
