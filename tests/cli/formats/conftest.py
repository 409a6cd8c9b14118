from pathlib import Path
from types import SimpleNamespace

import pytest

from evalmill.sweepfile import SweepReader
from evalmill_cli.formats.reading import answers_to_grade
from evalmill_cli.grade.matchers import Matchers
from tests.support.in_process import evalmill


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALMILL_SANDBOX", "local")
    monkeypatch.setenv("COLUMNS", "300")


@pytest.fixture
def read():
    def read(path, *benchmarks):
        found = answers_to_grade(Path(path), benchmarks, Matchers({}).open)
        return SimpleNamespace(each=list(found.each), task=found.task, model=found.model)

    return read


@pytest.fixture
def made(tmp_path):
    """Runs `grade` or `import`, and reads the first cell of the file that it wrote."""

    def made(*arguments):
        out = tmp_path / f"{len(list(tmp_path.glob('*.db')))}.db"
        done = evalmill(*arguments, "--out", out)
        with SweepReader(out) as reader:
            cells = reader.cells()
            attempts = [run.attempts[0] for run in reader.runs(cells[0])]
            failures = reader.failures(cells[0])
        kinds = [each.grade.kind for each in attempts]
        found = {"cells": cells, "attempts": attempts, "failures": failures, "kinds": kinds}
        return SimpleNamespace(cell=cells[0], path=out, said=done.words + done.stderr, **found)

    return made


@pytest.fixture
def refusal():
    def refusal(command, *arguments):
        out = ("--out", "refused.db") if command == "import" else ()
        said = evalmill(command, *arguments, *out, status=2).stderr
        assert not Path("refused.db").exists()
        return said

    return refusal
