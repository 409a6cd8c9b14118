import json
import re
import shlex

import pytest

from evalmill.analysis.pools import pools_json
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import make_results, random_table, save
from tests.support.needs import ROOT
from tests.support.sweep_text import sweep_of

PAGE = (ROOT / "docs" / "reports.md").read_text()
COMPARING = (ROOT / "docs" / "comparing.md").read_text()


def keys_listed_under(header):
    table = PAGE.split(header)[1].split("\n\n")[0]
    return re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| (.*?) \|", table)))


@pytest.fixture
def two_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, problems = random_table(4, 8), tuple(f"HumanEval/{n}" for n in range(50, 54))
    cells = [make_results(table, problems=problems, id=n, label=f"cell {n}") for n in (1, 2)]
    for name in ("llama.db", "candidate.db"):
        save(tmp_path / name, *cells)


@pytest.mark.slow
def test_every_command_in_the_manual_runs(two_files):
    commands = re.findall(r"(?m)^evalmill (.*)", PAGE + COMPARING)
    for command in commands:
        evalmill(*shlex.split(command))
    assert {each.split()[0] for each in commands} == set(keys_listed_under("| Command | Gives |"))


def test_the_keys_and_columns_listed_are_the_ones_written(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["P"]))
    assert set(keys_listed_under("| Top-level key |")) == set(report_json(sweep))
    of_a_cell = {*report_json(sweep)["cells"][0], *pools_json(None)}
    assert set(keys_listed_under("| Key | Holds |")) == of_a_cell
    assert keys_listed_under("| Columns |") == list(json.loads(evalmill("export", sweep).stdout))
    calls = evalmill("export", sweep, "--calls", "--format", "csv").stdout.strip().split(",")
    assert sorted(keys_listed_under("| Columns of a call |")) == sorted(calls)


@pytest.mark.slow
def test_the_reference_experiment_is_the_one_described(datasets):
    sweep = sweep_of((ROOT / "examples" / "llama-repair.toml").read_text())
    (cell,) = sweep.cells
    assert (sweep.runs, cell.benchmark.name, cell.model.temperature) == (3280, "humaneval+", 0.2)
    assert cell.model.name.endswith("Llama-3.1-8B-Instruct")
    assert (cell.harness.max_attempts, cell.harness.validators) == (3, ("base-tests",))
