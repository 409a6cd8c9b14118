"""A bare completion in a built language is put together as its benchmark's authors do it."""

import pytest

from evalmill.benchmarks import parse_benchmark
from evalmill.languages import language_named
from evalmill.settings import GradingSettings
from evalmill.testkinds.kind import GradingContext
from evalmill.testkinds.suite.completions import find_built
from tests.support.kinds_text import lines
from tests.support.language_rows import multipl_e_row, pack_row


def found(row, reply, options=None, **settings):
    (problem,) = parse_benchmark("own", lines(row), options=options).problems
    language = language_named(problem.language)
    given = GradingContext(problem, language, GradingSettings(**settings), None, None)
    return find_built(given, reply, True)


@pytest.mark.parametrize(
    ("row", "reply", "rest"),
    [
        (multipl_e_row("sh"), "  echo 8\n}\ntwice 4", "  echo 8\n}\n"),
        (multipl_e_row("js"), "  return 8\n}\n// a\nfunction b() {}", "  return 8\n}\n"),
        (multipl_e_row("java"), "  return 8;\n    }\n}\n", "  return 8;\n    }\n}\n"),
        (multipl_e_row("go_test.go"), "  var a struct{}\n}", "  var a \n"),
        (pack_row(), "  if (n) { return 8 }\n}\ntwice({})", "  if (n) { return 8 }\n}\n"),
        (pack_row(), "\n  return '}'\n}", "  return '}\n"),
        (pack_row("Java"), "  return 8; }\n}\nclass B {}", "  return 8; }\n}\n"),
        (pack_row("Java"), "  return 8; }\npublic static void main() {", "  return 8; }\n}\n"),
    ],
)
def test_it_ends_where_the_authors_end_it(row, reply, rest):
    assert found(row, reply) == row["prompt"] + rest


def test_fair_rules_keep_a_helper_after_the_function():
    reply = "  return add(n, n)\n}\n\nfunction add(a, b) {\n  return a + b\n}\n"
    assert "function add" not in found(multipl_e_row("js"), reply)
    assert "function add" in found(multipl_e_row("js"), reply, rules="fair")


def test_a_fix_continues_the_declaration():
    row = pack_row()
    assert found(row, "  return 8\n}", {"task": "fix"}) == row["declaration"] + "  return 8\n}\n"


def test_as_is_cuts_nothing_and_an_empty_reply_is_no_code():
    row = multipl_e_row("sh")
    assert found(row, "a\n}\nb() {", as_is=True) == row["prompt"] + "a\n}\nb() {\n}\n"
    assert found(row, " \n") == ""
