"""Each cell has its benchmark's own options, limits and environment."""

import json
import textwrap

import pytest

from evalmill.analysis import report
from evalmill.errors import InputError
from tests.support.cluster import evalmill
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.sweep_text import model, sweep_of

PLUGIN = """
    from dataclasses import replace
    from evalmill.benchmarks import Benchmark, Problem
    from evalmill_sandbox.environments import ENVIRONMENTS

    ENVIRONMENTS["bare"] = replace(ENVIRONMENTS["python"], packages=("typing_extensions",))

    def dated(release: int):
        reference = f"def f(x): return {release}"
        problem = Problem("D/0", f"Release {release}.", "f", reference, "[[1]]", "[]")
        return Benchmark("", (problem,))
"""
REPLY = "import mpmath\ndef f(x):\n    room = bytearray(300 << 20)\n    return 1\n"
BENCHMARKS = """benchmark = [
  { name = "dated", label = "first", release = 1 },
  { name = "dated", label = "second", release = 2 },
  { name = "dated", label = "tight", release = 1, grading = { memory_mb = 256 } },
  { name = "dated", label = "bare", release = 1, environment = "bare" },
]
[grading]
min_test_seconds = 20
"""


def outcomes(figures):
    return {cell["label"]: next(iter(cell["outcomes"]["baseline"])) for cell in figures["cells"]}


@pytest.mark.slow
def test_one_reply_is_graded_under_each_cells_own_settings(tmp_path):
    need_program("bwrap")
    (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(PLUGIN))
    (info := tmp_path / "dated-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: dated\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[evalmill.benchmarks]\ndated = sitecustomize:dated\n")
    env, out = {"PYTHONPATH": str(tmp_path), "EVALMILL_SANDBOX": "local"}, tmp_path / "out.db"
    with ScriptedModel(REPLY) as server:
        (tmp_path / "s.toml").write_text(BENCHMARKS + model("scripted", url=server.url))
        done = evalmill("run", tmp_path / "s.toml", "--out", out, env=env)
    assert done.returncode == 0, done.stderr
    assert len(server.requests) == 2, "cells that ask the same question share its answer"

    figures = report(out)
    expected = {
        "first": "passed",
        "second": "wrong_answer",
        "tight": "memory",
        "bare": "runtime_error",
    }
    assert outcomes(figures) == expected
    tight = figures["cells"][2]["settings"]
    assert (tight["benchmark"], tight["environment"]) == ({"release": 1}, "python")
    assert (tight["grading"]["memory_mb"], tight["grading"]["min_test_seconds"]) == (256, 20)
    assert figures["versions"]["sandbox"] != figures["versions"]["sandbox bare"]

    assert outcomes(json.loads(evalmill("grade", out, "--json", env=env).stdout)) == expected
    roomy = evalmill("grade", out, "--json", "--memory-mb", 2048, env=env)
    assert outcomes(json.loads(roomy.stdout)) == expected | {"tight": "passed"}


@pytest.mark.parametrize(
    ("benchmark", "told"),
    [
        ('{ name = "starter", release = 2 }', "has no option 'release'"),
        ('{ name = "starter", task_seconds = 2 }', r"Write it as grading = \{ task_seconds"),
        ('{ name = "starter", grading = { task_secs = 2 } }', 'Did you mean "task_seconds"'),
        ('{ name = "starter", environment = "rust" }', "one of the environments python"),
        ('{ label = "x" }', r"benchmark \(item 1\) has no name"),
        ('"starter", { name = "starter", label = "x" }', 'has "starter" twice'),
        ('"starter", { name = "starter", grading = { fresh = true } }', "Change a label"),
        ("3", "must be a name in quotes, or a table"),
    ],
)
def test_a_wrong_benchmark_table_is_named(benchmark, told):
    with pytest.raises(InputError, match=told):
        sweep_of(f"benchmark = [{benchmark}]\n{model()}")
