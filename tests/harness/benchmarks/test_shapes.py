"""Each shape of row is recognised by its fields, and a faulty one is named before any work."""

import base64
import gzip
import json
import os
import pickle
import zlib

import pyarrow
import pyarrow.parquet
import pytest

from evalmill import InputError
from evalmill.benchmarks import index, load_benchmark, parse_benchmark, tiers
from evalmill.benchmarks.store import TestStore
from evalmill.testkinds import count_tests
from tests.support.kinds_text import contest_row, echo_row, lines, suite_row

CALLS = {
    "task_id": "Mine/0",
    "prompt": "def double(n):\n",
    "entry_point": "double",
    "canonical_solution": "    return 2 * n\n",
    "base_input": [[1]],
}
WORDS = {"task_id": 1, "text": "Add."}
CONTEST = contest_row("a", [("1\n", "2\n")], [("3\n", "4\n"), ("5\n", "6\n")])


def read(*rows, **options):
    return parse_benchmark("mine", lines(*rows), options=options)


def packed(value, protocol=4):
    return base64.b64encode(zlib.compress(pickle.dumps(value, protocol))).decode()


@pytest.mark.parametrize(
    ("test", "style", "entry_point", "environment"),
    [
        ("assert add(1, 2) == len(str(333))", "asserts", "add", "python"),
        ("def test_a(): assert add(1, 2)\ntest_a()", "asserts", "add", "python"),
        ("def test_a(): assert add(1, 2)", "pytest", "add", "pytest"),
        (
            "import solution\nclass TestA:\n def test_a(s): assert solution.g()",
            "pytest",
            "g",
            "pytest",
        ),
        ("import pytest\nassert add(1, 2) == pytest.approx(3)", "asserts", "add", "pytest"),
        (
            "from unittest import TestCase\nclass A(TestCase):\n def test(s): s.assertTrue(add())",
            *("unittest", "add", "python"),
        ),
    ],
)
def test_test_code_tells_its_framework_and_what_it_calls(test, style, entry_point, environment):
    benchmark = read(WORDS | {"test": test})
    (problem,) = benchmark.problems
    assert json.loads(problem.plus_inputs)[0][0] == style
    assert (problem.entry_point, benchmark.environment) == (entry_point, environment)


def test_the_model_sees_only_the_asserts_that_are_visible():
    asserts = [f"assert add({n}) == {n}" for n in range(3)]
    mbpp = {"code": "", "test_setup_code": "", "challenge_test_list": []}
    for more, shown in (({}, 1), ({"public": 0}, 0), ({"source_file": "a.py"}, 1), (mbpp, 3)):
        (problem,) = read(WORDS | {"test_list": asserts} | more).problems
        assert [each in problem.prompt for each in asserts] == [n < shown for n in range(3)]
        assert [each in problem.visible.to_json() for each in asserts].count(True) == shown
        assert (problem.has_base, problem.has_plus) == (shown > 0, shown < 3)


def test_an_example_in_the_prompt_is_visible_and_a_coincidence_is_not():
    tests = {"inputs": ["1 2\n", "5 5\n"], "outputs": ["3\n", "10\n"]}
    for prompt, counts in (("Input\n1 2\n\nOutput\n3\n", (1, 1)), ("A grid:\n1 2\n3\n", (0, 2))):
        assert count_tests(read({"id": 1, "prompt": prompt} | tests).problems[0]) == counts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (WORDS, '"base_input" is missing, and so are other tests'),
        (WORDS | {"Tests": "assert f()"}, 'If "Tests" means "test", rename it'),
        (WORDS | {"test": "assert f("}, r'"test" is not valid Python \(its line 1'),
        (WORDS | {"test": " "}, "runs no assert"),
        (WORDS | {"test": "def verify():\n    assert f()"}, "runs no assert"),
        (WORDS | {"test": "def check(f):\n    assert f()"}, '"entry_point" is missing'),
        (WORDS | {"test_list": []}, "its tests are empty"),
        (WORDS | {"test_list": [1]}, "a list of strings"),
        (WORDS | {"test_list": ["assert f()"], "public": 2}, "from 0 to 1"),
        ({"id": 1, "prompt": " ", "test": "assert f()"}, '"prompt" is empty'),
        (suite_row(requirements=["--pre"]), "no URL, path, option or marker"),
        (suite_row(entry_point="halve"), "has the name halve"),
        (suite_row(time_limit=2000), "is in seconds"),
        (echo_row(1, outputs=["a"]), 'it has 2 "inputs" and 1 "outputs"'),
        (echo_row(1, inputs=[[1], [2]]), 'name it in "entry_point"'),
        (echo_row(1, entry_point="f"), "must be a list of arguments"),
        (echo_row(1, checker="True"), "defines check"),
        (CONTEST | {"contest_date": "May"}, "must be a date"),
        (CONTEST | {"public_test_cases": '[{"input": "1"}]'}, "lacks the texts"),
        (CONTEST | {"public_test_cases": '[{"input": "1", '}, "cannot be read"),
        (CONTEST | {"private_test_cases": packed("[]")[:-8]}, "cannot be read"),
        (contest_row("b", [("[1,", "2")], [], "def f", func_name="f"), "cannot be read at test 1"),
    ],
)
def test_a_malformed_problem_is_named_by_its_line(row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(echo_row(0), row)


@pytest.mark.parametrize("key", ["Plus_Input", "plus_inputs", "plusInput", "plus_imput"])
def test_a_near_miss_of_a_field_is_warned_of_once(key):
    (note,) = read(*(CALLS | {"task_id": n, key: [[2]], "author": "x"} for n in range(3))).notes
    assert note == f'"{key}" is ignored. If it means "plus_input", rename it (line 1 and 2 more).'


def test_a_row_with_inputs_and_a_test_says_which_is_run():
    both = CALLS | {"test": "assert double(1) == 2"}
    assert read(both).problems == read(CALLS).problems
    assert 'tests = "test"' in read(both).notes[0]
    chosen = read(both, tests="test")
    assert (chosen.problems[0].kind, chosen.notes) == ("suite", ())


def test_requirements_add_up_to_one_environment():
    rows = [echo_row(0, requirements=["Six"]), WORDS | {"test": "def test(): assert f()"}]
    assert read(*rows).environment == "python+pytest six"
    prose = read(CALLS | {"requirements": ["must be O(n)!"]})
    assert (prose.environment, len(prose.notes)) == ("python", 1)


@pytest.mark.parametrize("protocol", range(6))
def test_pickled_private_tests_are_the_same_tests(protocol):
    pickled = CONTEST | {"private_test_cases": packed(CONTEST["private_test_cases"], protocol)}
    assert read(pickled) == read(CONTEST)
    assert count_tests(read(pickled).problems[0]) == (1, 2)


def test_a_pickle_that_holds_anything_else_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="nothing but one string"):
        read(CONTEST | {"private_test_cases": packed(Trap())})
    assert not (tmp_path / "ran").exists()


def test_a_date_window_has_both_its_midnights():
    rows = [contest_row(f"d{n}", [("", "")], [], date=f"2025-01-0{n}") for n in range(1, 5)]
    rows.append(rows[2] | {"question_id": "evening", "contest_date": "2025-01-03T19:30:00"})
    window = read(*rows, start_date="2025-01-02", end_date="2025-01-03").problems
    assert [problem.task_id for problem in window] == ["d2", "d3"]
    assert window[0].tags == {"difficulty": "easy", "platform": "atcoder", "date": "2025-01-02"}
    with pytest.raises(InputError, match="its dates run from 2025-01-01 to 2025-01-04"):
        read(*rows, start_date="2026-01-01")
    with pytest.raises(InputError, match="selects nothing in mine"):
        read(CALLS, start_date="2025-01-01")


def test_jsonl_json_and_parquet_give_the_same_problems(tmp_path):
    rows = [suite_row(), echo_row(1), CALLS, CONTEST]
    columns = {key: [row.get(key) for row in rows] for row in rows for key in row}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "mine.parquet")
    (tmp_path / "mine.json").write_text(json.dumps(rows, indent=2))
    (tmp_path / "mine.jsonl.gz").write_bytes(gzip.compress(lines(*rows).encode()))
    assert [load_benchmark(str(path)) for path in tmp_path.iterdir()] == [read(*rows)] * 3
    (tmp_path / "mine.parquet").write_bytes((tmp_path / "mine.parquet").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged or incomplete Parquet"):
        load_benchmark(str(tmp_path / "mine.parquet"))


def test_large_tests_are_stored_once_and_one_past_the_limit_is_refused(tmp_path, monkeypatch):
    store, row = TestStore(tmp_path), echo_row(0, length=50_000)
    first, second = parse_benchmark("a", lines(row, row | {"task_id": 2}), store=store).problems
    assert len(first.to_json()) < 2000
    assert first.stored == second.stored == tuple(path.name for path in tmp_path.iterdir())
    monkeypatch.setattr(tiers, "MAX_TEST_BYTES", 1000)
    with pytest.raises(InputError, match="line 1: test 1 is larger than the limit"):
        read(row)


def test_a_large_file_is_read_again_only_if_it_or_its_stored_tests_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_LARGE_BYTES", 0)
    path, store, said = tmp_path / "big.jsonl", TestStore(tmp_path / "tests"), []

    def load():
        return load_benchmark(str(path), store=store, notify=said.append)

    path.write_text(lines(echo_row(0, length=50_000, Checker="x")))
    first, again = load(), load()
    assert (again, again.notes, again.shape, len(said)) == (first, first.notes, first.shape, 1)
    store.path(first.problems[0].stored[0]).unlink()
    assert (load(), len(said)) == (first, 2)
    path.write_text(lines(echo_row(0, length=50_001)))
    assert load() != first
