"""The pages on sandboxes and answers say what the code does."""

import re
import subprocess
import sys

import pytest

from evalmill.benchmarks.rules import RULES, rule_for
from evalmill.languages.markers import BARE_HARMONY, KNOWN
from evalmill.languages.python import find_function
from evalmill.settings import GradingSettings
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
    listing = (ROOT / "docs/answers.md").read_text().split("\nReasoning is ")[1].split("\n\n")[1]
    openers = "".join(row.split(" | ")[1] for row in listing.splitlines()[2:]).replace("\\", "")
    markers, code = re.findall(r"`(.*?)`", openers), "def f():\n    return 1\n"

    def graded(opening):
        reply = f"{opening}So:\n```python\n{code}```"
        return find_function(reply, "", "f", False, GradingSettings())

    assert sorted(markers) == sorted(opener for opener, _ in KNOWN)
    assert graded("<draft>") == code
    assert [each for each in markers if graded(each).strip()] == []
    for each in set(markers) - set(BARE_HARMONY):
        assert code_in(f"```python\n{code}```\n{each}\n```python\nx = 1\n```") == code
