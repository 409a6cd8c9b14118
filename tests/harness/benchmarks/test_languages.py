"""Benchmarks in other languages: their shapes, their copies, and the option `language`."""

import io
import json
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest

from evalmill import InputError
from evalmill.benchmarks import Benchmark, load_benchmark, parse_benchmark
from evalmill.benchmarks.published import PUBLISHED
from evalmill.model.asking import prompt_for, settings_for
from evalmill.plugins import registry
from evalmill.settings import ModelSettings
from tests.support.hub import hub
from tests.support.kinds_text import contest_row, echo_row, lines, suite_row
from tests.support.language_rows import multipl_e_row, pack_row
from tests.support.needs import shared_file

CHAT, BASE = ModelSettings(name="m"), ModelSettings(name="m", api="completions")


def read(*rows, **options):
    return parse_benchmark("own", lines(*rows), options=options)


def script(tier):
    return json.loads(tier)[0][1]


def test_multipl_es_tests_lose_the_braces_that_close_the_program():
    benchmark = read(multipl_e_row("java"))
    (problem,) = benchmark.problems
    assert (benchmark.environment, benchmark.notes) == ("java", ())
    assert (problem.entry_point, problem.has_base) == ("twice", False)
    tests = script(problem.plus_inputs)
    assert tests.lstrip().startswith("public static") and tests.count("{") == tests.count("}")


def test_a_model_is_asked_in_the_problems_language():
    (problem,) = read(multipl_e_row("go_test.go")).problems
    assert "in Go." in prompt_for(CHAT, problem)
    assert prompt_for(CHAT, problem).endswith(f"```go\n{problem.prompt}```")
    assert prompt_for(BASE, problem) == problem.prompt.strip()
    own = CHAT.model_copy(update={"prompt": "Do {entry_point}: {prompt}"})
    assert prompt_for(own, problem).startswith("Do twice: package")


def test_only_the_authors_stop_strings_cut_a_program_short():
    (problem,) = read(multipl_e_row("go_test.go")).problems
    assert settings_for(BASE, problem, "authors").stop[:2] == ("\nfunc", "struct")
    assert not {"\nfunc", "struct"} & set(settings_for(BASE, problem, "fair").stop)


@pytest.mark.parametrize("language", ["JavaScript", "Python"])
def test_humanevalpacks_tests_are_visible_only_where_the_model_sees_them(language):
    row = pack_row(language)
    plain, examples, fix, docs = (
        read(row, **options).problems[0]
        for options in ({}, {"examples": True}, {"task": "fix"}, {"task": "fix-docs"})
    )
    tiers = [(each.has_base, each.has_plus) for each in (plain, examples, fix, docs)]
    assert tiers == [(False, True), (True, True), (True, False), (False, True)]
    for settings in (CHAT, BASE):
        assert row["test"] in prompt_for(settings, fix)
        assert row["test"] not in prompt_for(settings, docs)
        assert row["buggy_solution"] in prompt_for(settings, docs)
    assert fix.tags == {"bug_type": "operator misuse"}


def test_examples_that_do_not_parse_are_left_out():
    benchmark = read(pack_row("Python", example_test="  assert twice(1)"), examples=True)
    assert not benchmark.problems[0].has_base and "left out" in benchmark.notes[0]


def test_the_signature_names_the_function_where_the_entry_point_is_another():
    assert read(pack_row(entry_point="double_it")).problems[0].entry_point == "twice"


def test_rows_that_only_have_such_fields_are_read_as_before():
    calls = pack_row("Python", base_input=[[1]]) | {"language": "cpp"}
    assert [(each.kind, each.language) for each in read(calls).problems] == [("calls", "python")]
    more = suite_row(declaration="def half(n):", buggy_solution="", language="en")
    assert read(more).digest == read(suite_row()).digest
    assert read(echo_row(0), language="Python3").digest == read(echo_row(0)).digest


def test_a_stdio_benchmark_keeps_its_scripts_and_loses_what_is_pythons():
    call = contest_row("call", [("1", "1")], [], "class Solution:", func_name="f")
    benchmark = read(contest_row("abc311_c", [("1\n", "1\n")], []), call, language="c++")
    (problem,) = benchmark.problems
    assert (benchmark.name, benchmark.environment, problem.language) == ("own cpp", "cpp", "cpp")
    assert "leaves out 1 of the 2 problems" in benchmark.notes[0]
    assert problem.options.keys() == {"seconds", "prose", "authors", "doubt"}
    assert problem.options["authors"].keys() == {"last_fences", "compare"}
    for settings in (CHAT, BASE):
        asked = f"{prompt_for(settings, problem)} {settings_for(settings, problem).system}"
        assert "C++" in asked and "python" not in asked.lower()


def test_a_reference_stays_only_in_its_own_language():
    assert not read(echo_row(0, solution="print(input())"), language="sh").problems[0].reference
    own = read(echo_row(0, solution="cat", language="sh"), language="bash")
    assert (own.name, own.environment, own.problems[0].reference) == ("own", "bash", "cat")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([suite_row()], {"language": "cpp"}, "own cannot be run in cpp, since its tests call"),
        ([multipl_e_row()], {"language": "cpp"}, "own is in bash, not in cpp"),
        ([multipl_e_row(), multipl_e_row("js")], {}, "line 2: .* holds one language: split it"),
        ([multipl_e_row() | {"language": "rb"}], {}, 'no language "rb".* Install a package'),
        ([multipl_e_row(name=None)], {}, '"name" must be a string'),
        ([pack_row(buggy_solution=None)], {"task": "fix"}, '"buggy_solution" must be a string'),
        ([echo_row(0)], {"language": "rusty"}, 'Did you mean "rust"'),
        ([echo_row(0, language="go", entry_point="f")], {}, "only a Python function"),
        ([echo_row(0, language="go", requirements=["numpy"])], {}, "are Python packages"),
        ([multipl_e_row()], {"task": "fix"}, "task = fix selects nothing"),
    ],
)
def test_what_cannot_be_run_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        read(*rows, **options)


@pytest.mark.parametrize(
    ("name", "language", "message"),
    [
        ("multipl-e", None, "needs a language. Choose from bash, cpp"),
        ("multipl-e", "python", "has no python"),
        ("humanevalpack", "bash", "has no bash. Choose from cpp"),
        *((name, "go", "cannot be run in go") for name in ("humaneval+", "bigcodebench", "mbpp")),
    ],
)
def test_a_wrong_language_is_refused_before_a_download(
    name, language, message, monkeypatch, tmp_path
):
    with hub({}, monkeypatch, tmp_path) as asked, pytest.raises(InputError, match=message):
        load_benchmark(name, options={"language": language})
    assert not asked


@pytest.mark.parametrize(
    ("name", "options", "file", "row"),
    [
        ("multipl-e", {"subset": "mbpp"}, "nuprl/MultiPL-E/mbpp-js", multipl_e_row("js")),
        ("humanevalpack", {}, "bigcode/humanevalpack/js", pack_row()),
    ],
)
def test_each_language_is_a_download_of_its_own(name, options, file, row, monkeypatch, tmp_path):
    monkeypatch.delenv(PUBLISHED[name].variable, raising=False)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), table := io.BytesIO())
    with hub({f"{file}/test-00000-of-00001.parquet": table.getvalue()}, monkeypatch, tmp_path):
        benchmark = load_benchmark(name, options={**options, "language": "js"})
    assert (benchmark.name, benchmark.digest) == (f"{name} javascript", read(row).digest)


def test_a_copy_in_another_language_is_refused(monkeypatch, tmp_path):
    (tmp_path / "one.jsonl").write_text(lines(multipl_e_row()))
    monkeypatch.setenv("MULTIPL_E_OVERRIDE_PATH", str(tmp_path / "one.jsonl"))
    assert load_benchmark("multipl-e", options={"language": "bash"}).problems
    with pytest.raises(InputError, match="is MultiPL-E in bash, not in cpp"):
        load_benchmark("multipl-e", options={"language": "cpp"})


@pytest.mark.parametrize("language", ["cpp", "go", "java", "javascript", "rust"])
@pytest.mark.parametrize("file", ["multipl-e/humaneval-go.jsonl.gz", "humanevalpack/go.jsonl.gz"])
def test_the_published_problems_are_whole_and_name_what_they_test(file, language, monkeypatch):
    folder = shared_file(f"data/{file}").parent
    monkeypatch.setenv(PUBLISHED[folder.name].variable, str(folder))
    benchmark = load_benchmark(folder.name, options={"language": language})
    assert (benchmark.environment, benchmark.notes) == (language, ())
    assert all(each.entry_point in script(each.plus_inputs) for each in benchmark.problems)


def test_a_plugins_benchmark_takes_a_language_or_has_its_own_option(monkeypatch):
    (problem,) = read(echo_row(0)).problems

    def several(language: str):
        return Benchmark("", (replace(problem, language=language, asking={}),))

    plugins = {"plain": lambda: Benchmark("", (problem,)), "several": several}
    names, load = registry.names, registry.load
    monkeypatch.setattr(registry, "names", lambda g: [*plugins] if g == "benchmarks" else names(g))
    monkeypatch.setattr(registry, "load", lambda g, name: plugins.get(name) or load(g, name))
    for name in plugins:
        benchmark = load_benchmark(name, options={"language": "rust"})
        assert (benchmark.name, benchmark.environment) == (f"{name} rust", "rust")
        assert "a Rust program" in prompt_for(CHAT, benchmark.problems[0])
