"""The pages on sandboxes and answers say what the code does."""

import re
import subprocess
import sys

import pytest

from evalmill.benchmarks.rules import RULES, rule_for
from evalmill.validators import code_in
from tests.support.needs import ROOT, need_program


@pytest.mark.slow
def test_the_example_runs():
    need_program("bwrap")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sandbox.md").read_text(), re.S)
    local = example.replace("open_sandbox()", "open_sandbox('local')")
    subprocess.run([sys.executable, "-c", local], check=True)


def test_the_table_of_rules_is_current():
    page = (ROOT / "docs/answers.md").read_text()
    listed = {rule: re.search(rf"^\| `{rule}` \|.*\| (.*) \|$", page, re.M)[1] for rule in RULES}
    for rule in set(RULES) - {"equal"}:
        ids = [
            f"{family}/{number}"
            for benchmark, family in (("humaneval+", "HumanEval"), ("mbpp+", "Mbpp"))
            for number in range(1000)
            if rule_for(benchmark, f"{family}/{number}") == rule
        ]
        assert listed[rule] == ", ".join(ids).replace(", Mbpp/", ", ")


def test_each_marker_listed_opens_reasoning():
    listing = (ROOT / "docs/answers.md").read_text().split("\nReasoning is ")[1].split("\n\n")[0]
    markers, draft = re.findall(r"`(.*?)`", listing), "```python\nx = 1\n```"
    assert markers
    assert code_in(f"<draft>\n{draft}") == "x = 1\n"
    assert [each for each in markers if code_in(f"{each}\n{draft}").strip()] == []
