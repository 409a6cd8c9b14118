"""Stored identities are written down, so a change to the code behind them has to be declared."""

from dataclasses import dataclass, replace

import pytest

from evalmill.benchmarks import Problem, load_benchmark
from evalmill.grading.grader import LIMITS, RULES
from evalmill.settings import GradingSettings
from tests.release import rules


def with_edits(edits):
    def read(module):
        source = rules.read_source(module)
        if module not in edits:
            return source
        old, new = edits[module]
        assert old in (source or "")
        return (source or "").replace(old, new)

    return rules.rule_lines(read)


def test_the_rules_are_those_that_their_version_was_given_for():
    version, lines = rules.recorded()
    changed = sorted({line.split()[0] for line in set(lines) ^ set(rules.rule_lines())})
    assert (version, changed) == (RULES, []), rules.__doc__


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        ("evalmill.testkinds.calls.answers", "_RTOL = 1e-7", "_RTOL = 1e-6"),
        ("evalmill.testkinds.feedback", "ran out of memory", "used too much"),
        ("evalmill.benchmarks.inputs", '"$set": set', '"$set": list'),
        ("evalmill.languages.markers", '"scratchpad", ', ""),
        ("evalmill.languages.rust", "--test-threads 1", "--test-threads 2"),
        ("evalmill.reply", '== "length"', '== "limit"'),
        ("evalmill_sandbox.runner.stopwatch", "_LONGEST_GAP = 0.5", "_LONGEST_GAP = 2"),
        ("evalmill_sandbox.job", "grace: float = 1.5", "grace: float = 2"),
        ("evalmill_sandbox.runner.honesty", "_MOST_ITEMS = 2000", "_MOST_ITEMS = 2"),
        ("evalmill_sandbox.runner.script", "_FRAMES = 16", "_FRAMES = 2"),
        ("evalmill_sandbox.runner.candidate", "random.seed(0)", "random.seed(1)"),
    ],
)
def test_a_changed_rule_is_noticed(module, old, new):
    assert with_edits({module: (old, new)}) != rules.rule_lines()


def test_a_rule_is_followed_to_a_new_module():
    answers, line = "evalmill.testkinds.calls.answers", "_RTOL = 1e-7"
    moved = {answers: (line, "from evalmill.elsewhere import _RTOL")}
    assert with_edits(moved | {"evalmill.elsewhere": ("", line)}) == rules.rule_lines()
    assert with_edits(moved | {"evalmill.elsewhere": ("", "_RTOL = 1")}) != rules.rule_lines()


def test_comments_and_docstrings_are_no_rules():
    edit = ("_LONGEST_GAP = 0.5", '"""Why."""\n# And how.\n_LONGEST_GAP = (\n    0.5\n)')
    assert with_edits({"evalmill_sandbox.runner.stopwatch": edit}) == rules.rule_lines()


def test_a_new_field_changes_no_digest():
    @dataclass(frozen=True)
    class Later(Problem):
        topics: tuple = ("easy",)

    problem = load_benchmark("starter").problems[0]
    assert Later.from_json(problem.to_json()).digest == problem.digest


@pytest.mark.parametrize("name", Problem.__dataclass_fields__)
def test_every_field_of_a_problem_but_its_tags_is_in_its_digest(name):
    problem = load_benchmark("starter").problems[0]
    assert (replace(problem, **{name: "other"}).digest == problem.digest) == (name == "tags")


def test_every_grading_setting_is_in_the_cache_key_or_only_finds_the_code():
    assert GradingSettings.model_fields.keys() - LIMITS == {"as_is", "with_prompt"}
