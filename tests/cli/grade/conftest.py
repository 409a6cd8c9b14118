import json
from types import SimpleNamespace

import pytest

from tests.support.made_sweeps import evalmill
from tests.support.needs import need_program


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    need_program("bwrap")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALMILL_SANDBOX", "local")
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def save(tmp_path):
    def save(*lines, name="samples.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
        return tmp_path / name

    return save


@pytest.fixture
def grade(tmp_path):
    """Runs the real command, and reads its verdicts."""

    def grade(*arguments):
        done = evalmill("grade", *arguments, "--verdicts", "verdicts.jsonl")
        verdicts = list(map(json.loads, (tmp_path / "verdicts.jsonl").read_text().splitlines()))
        kinds = [each["kind"] for each in verdicts]
        return SimpleNamespace(out=done.stdout, err=done.stderr, verdicts=verdicts, kinds=kinds)

    return grade
