"""Sweep files with made-up runs, for tests of whatever reads them."""

import json
import random
import subprocess
import sys
from dataclasses import replace

from evalmill.analysis.results import CellResults
from evalmill.loop.result import Step
from evalmill.reply import Reply, Usage
from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord, SweepInfo
from evalmill.verdict import Grade, Verdict

HOSTILE = (
    "</script><script>window.owned=1</script><img src=x onerror='window.owned=1'><!--"
    "\x1b[2J\x1b]0;title\x07\u202e[bold red]markup[/][/x] [link](http://localhost) | `tick`"
)

# One letter is one attempt: its visible score, whether it passes the plus tests, and its kind.
LETTERS = {
    "P": (1.0, True, "passed"),
    "B": (1.0, False, "wrong_answer"),
    "w": (0.5, False, "wrong_answer"),
    "r": (0.0, False, "runtime_error"),
    "s": (0.0, False, "syntax_error"),
    "t": (0.0, False, "truncated"),
}


def make_attempt(number, letter, text=None, usage=None):
    score, plus, kind = LETTERS[letter]
    code = text or f"def f(x):\n    y = x + 1\n    return y * {number}  # {letter}\n"
    usage = usage or Usage(60, 40, 0.001)
    finish = "length" if letter == "t" else "stop"
    reason = "" if plus else text or "f(2) gave 3, expected 4"
    return AttemptRecord(
        number,
        text or f"Write f. This is attempt {number}.",
        Reply(
            text or f"Here it is:\n```python\n{code}```",
            usage.prompt_tokens,
            usage.completion_tokens,
            finish,
            usage.cost,
        ),
        code,
        Verdict(True) if score == 1 else Verdict(False, kind, reason, score),
        Grade(score == 1, plus, kind, reason),
        usage,
        2.0,
    )


def make_run(problem, sample, letters, text=None, usage=None):
    """`make_run("T/0", 0, "rP")` raised an error, and then was repaired."""
    attempts = tuple(make_attempt(n, letter, text, usage) for n, letter in enumerate(letters, 1))
    best = max(attempts, key=lambda attempt: attempt.verdict.score)
    path = [
        step
        for attempt in attempts
        for step in (
            Step("Generate", attempt.number, 1.9, attempt.usage),
            Step("Validate", attempt.number, 0.1, Usage()),
            Step("Decide", attempt.number, 0.0001, Usage()),
        )
    ]
    degraded = not best.verdict.passed
    reason = "attempts" if degraded else "passed"
    return RunRecord(problem, sample, attempts, best.number, degraded, reason, tuple(path))


def make_results(table, *, attempts=3, samples=None, failures=(), text=None, usage=None, **fields):
    """`table` has a string for each problem, and in it a word for each finished run."""
    problems = tuple(f"T/{index}" for index in range(len(table)))
    defaults = {
        "id": 1,
        "label": "made-up",
        "benchmark": "toy",
        "benchmark_digest": "d",
        "benchmark_size": len(problems),
        "problems": problems,
        "samples": samples or max(len(row.split()) for row in table),
        "model": ModelSettings(name="made-up"),
        "harness": HarnessSettings(max_attempts=attempts),
    }
    cell = Cell(**defaults | fields)
    runs = [
        make_run(problem, sample, letters, text, usage)
        for problem, row in zip(cell.problems, table, strict=True)
        for sample, letters in enumerate(row.split())
    ]
    return CellResults.of(cell, runs, failures)


def in_doubt(results, causes):
    """The same results, with a doubt on every grade of the problems in `causes`."""

    def doubted(run):
        doubt = causes.get(run.problem, "")
        attempts = (replace(a, grade=replace(a.grade, doubt=doubt)) for a in run.attempts)
        return replace(run, attempts=tuple(attempts))

    return CellResults.of(results.cell, map(doubted, results.all_runs()), results.failures)


def random_table(problems, samples, *, skill=1.0, repair=0.2, attempts=3, seed=0):
    rng = random.Random(seed)

    def run(chance, subtle):
        letters = ""
        while len(letters) < attempts and not letters.endswith(("P", "B")):
            if rng.random() < chance + (repair * (1 - chance) if letters else 0):
                letters += "B" if rng.random() < subtle else "P"
            else:
                letters += rng.choice("wwwwrrst")
        return letters

    truths = [(rng.betavariate(0.4 * skill, 0.4), rng.betavariate(0.2, 2)) for _ in range(problems)]
    return [" ".join(run(*truth) for _ in range(samples)) for truth in truths]


def make_info(name="made-up", **fields):
    return SweepInfo(
        name, "sweep", "2026-01-01T00:00:00Z", **{"grading": GradingSettings()} | fields
    )


def save(path, *cells, **info):
    runs = [(results.cell.id, run) for results in cells for run in results.all_runs()]
    failures = {results.cell.id: results.failures for results in cells}
    write_sweep(path, make_info(**info), [each.cell for each in cells], runs, failures=failures)
    return path


def evalmill(*arguments, status=0):
    """Run the real command, and check how it ended."""
    command = [sys.executable, "-m", "evalmill_cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def report_json(path, *arguments):
    return json.loads(evalmill("report", path, "--json", *arguments).stdout)
