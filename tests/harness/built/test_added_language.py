"""The manual's own language, installed as a package."""

import json
import re

import pytest

from evalmill import InputError
from evalmill.languages import language_named
from evalmill_sandbox import environments
from tests.support.in_process import evalmill
from tests.support.installing import installed
from tests.support.needs import ROOT, need_program

(EXAMPLE,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/languages.md").read_text(), re.S)


@pytest.fixture
def package(tmp_path):
    (tmp_path / "my_package.py").write_text(EXAMPLE)
    points = {"languages.zsh": "my_package:ZSH", "languages.odd": "my_package:lay_out"}
    environments._languages.cache_clear()
    with installed(tmp_path, "my_package", points):
        yield
    environments._languages.cache_clear()


def test_an_entry_point_that_is_no_language_is_named(package):
    assert language_named("Zsh").title == "Zsh"
    with pytest.raises(InputError, match="'odd' is a function"):
        language_named("odd")


@pytest.mark.slow
def test_it_grades_a_benchmark_that_reads_its_input(package, tmp_path):
    need_program("bwrap")
    row = {"task_id": "twice", "prompt": "Double it.", "inputs": ["21\n"], "outputs": ["42"]}
    (benchmark := tmp_path / "own.jsonl").write_text(json.dumps(row))
    programs = ["read x\nprint $((2 * x))", "read x\nprint $x", "read x\nfi"]
    rows = [{"task_id": "twice", "solution": f"So:\n```zsh\n{each}\n```"} for each in programs]
    (samples := tmp_path / "samples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = [f"--benchmark={benchmark}", "--language=zsh", "--sandbox=local"]
    evalmill("grade", str(samples), *flags, f"--verdicts={tmp_path / 'verdicts.jsonl'}")
    verdicts = map(json.loads, (tmp_path / "verdicts.jsonl").read_text().splitlines())
    assert [each["kind"] for each in verdicts] == ["passed", "wrong_answer", "compile_error"]
