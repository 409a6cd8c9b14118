"""What is handed to a compiler, and what is made of its complaints."""

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.languages import cpp, go, installed_languages, language_name, language_named
from evalmill.languages.built import Program
from evalmill.languages.trees.parsing import parse
from evalmill.testkinds.complaints import unbuilt
from evalmill_sandbox.environments import environment_named, environment_names
from tests.support.needs import shared_file

EVERYTHING = "#include <bits/stdc++.h>"


def test_each_language_has_an_environment_and_the_usual_spellings():
    for name in installed_languages()[1:]:
        assert name in environment_names() and environment_named(name).toolchain.conda
    spellings = ["C++", " JS ", "go_test.go", "sh", "Python"]
    assert list(map(language_name, spellings)) == ["cpp", "javascript", "go", "bash", "python"]


@pytest.mark.parametrize(
    ("before", "precompiled"),
    [
        ("", True),
        ("#include<assert.h>\n", True),
        ("// A.\n/* B * C\n*/\n#include <vector>\n", True),
        ("#define _GLIBCXX_DEBUG\n", False),
        ('#pragma GCC optimize("O3")\n', False),
        ("// Not \\\n", False),
        ("/* ", False),
    ],
)
def test_the_header_is_precompiled_only_where_that_keeps_the_meaning(before, precompiled):
    text = cpp.lay_out(Program(f"{before}{EVERYTHING}\nint x;", script=True)).files["solution.cpp"]
    head, _, code = text.partition("\n#line 1\n")
    assert head == EVERYTHING * precompiled
    assert code.split("\n").index("int x;") == before.count("\n") + 1


def test_go_gets_the_listed_packages_that_its_code_uses_on_its_first_line():
    code = '// A list of strings.Or so.\nfunc f() { math.Abs(1); _ = "sort.Ints" }'
    options = {"imports": ["math", "sort", "strings"]}
    text = go.lay_out(Program(code, script=True, options=options)).files["solution.go"]
    assert text == f'package main; import "math"; {code}'


def test_an_error_in_a_header_is_put_on_the_line_that_led_there_and_none_quotes_a_test():
    said = (
        "/opt/x/stl_algo.h: In instantiation of 'void sort()':\n"
        "solution.cpp:2:9:   required from here\n"
        "/opt/x/stl_algo.h:1938:50: error: no match for 'operator-'\n"
        "solution.cpp:1:1: note: candidate\n"
        "solution.cpp:9:3: error: too few \x1b[2Jarguments\n"
        "mold: error: undefined symbol: g() /tmp/ccAb12Cd.o\n"
        "collect2: error: ld returned 1 exit status\n"
    )
    assert unbuilt(cpp.LANGUAGE, "void f() {\n  sort(a, b);\n}\n", said).reason.splitlines() == [
        "The program does not compile:",
        "no match for 'operator-'",
        "  line 2: sort(a, b);",
        "too few \\x1b[2Jarguments",
        "  after its end",
        "undefined symbol: g()",
    ]


@pytest.mark.parametrize(
    ("language", "junk"), [("cpp", "/* "), ("go", "/* a\n"), ("java", "a<"), ("bash", "<")]
)
def test_text_that_would_take_a_parser_long_is_not_shown_to_it(language, junk):
    source = (junk * 5000).encode()
    parsed = parse(language_named(language).grammar, source)
    assert parsed.source == source and set(parsed.root.text.strip()) == {1}


def test_humanevalpacks_faults_that_no_reference_shows_are_in_doubt():
    problems = load_benchmark(str(shared_file("data/humanevalpack/cpp.jsonl.gz"))).problems
    doubted = [each for each in problems if each.options.get("doubt")]
    assert [(each.task_id, each.options["reference_vouches"]) for each in doubted] == [
        ("CPP/23", False)
    ]
