import functools
import gzip
import http.server
import json
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.benchmarks import Problem, load_benchmark, parse_benchmark
from evalmill.benchmarks.catalogue import open_catalogue
from evalmill.benchmarks.evalplus_data import HUMANEVAL, Dataset
from evalmill.benchmarks.inputs import decode_inputs, encode_inputs
from evalmill.errors import InputError

PROBLEM = {
    "task_id": "Mine/0",
    "prompt": "def double(n):\n",
    "entry_point": "double",
    "canonical_solution": "    return 2 * n\n",
    "base_input": [[1]],
    "plus_input": [[2]],
}


def line(**changes):
    return json.dumps({k: v for k, v in (PROBLEM | changes).items() if v is not ...}) + "\n"


def problem(**changes):
    return parse_benchmark("mine", line(**changes)).problems[0]


def test_a_file_is_found_beside_the_sweep_and_named_by_its_stem(tmp_path):
    (tmp_path / "mine.jsonl.gz").write_bytes(gzip.compress(line(extra=1).encode()))
    benchmark = load_benchmark("mine.jsonl.gz", relative_to=tmp_path)
    reference = "def double(n):\n    return 2 * n\n"
    expected = Problem("Mine/0", "def double(n):\n", "double", reference, "[[1]]", "[[2]]")
    assert (benchmark.name, benchmark.problems) == ("mine", (expected,))


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean 'humaneval\+'"):
        load_benchmark("Human-Eval+")


def test_a_prompt_in_words_is_no_part_of_the_reference():
    solution = "def double(n):\n    return 2 * n\n"
    assert problem(prompt="Double a number.", canonical_solution=solution).reference == solution


@pytest.mark.parametrize("empty", [..., None, [], {}])
def test_plus_tests_are_optional(empty):
    assert problem(plus_input=empty).plus_inputs == "[]"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task_id": "Mine/first"}, "is also on line 1"),
        ({"task_id": "a\nb"}, "printable characters"),
        ({"prompt": ...}, '"prompt" is missing'),
        ({"entry_point": "a b"}, "must be a function's name"),
        ({"entry_point": "triple"}, "defines the entry point triple"),
        ({"canonical_solution": " "}, "is empty"),
        ({"base_input": []}, "missing or empty"),
        ({"base_input": [1, 2]}, "each a list of arguments"),
        ({"plus_input": [[{"$set": [[1]]}]]}, "wrong tag"),
        ({"atol": "0.1"}, '"atol" must be a number'),
        ({"atol": float("nan")}, '"atol" must be a number'),
        ({"rule": "close"}, '"rule" must be one of'),
        ({"task_id": "Mbpp/2"}, "does not have the input types"),
    ],
)
def test_a_bad_problem_is_named_by_its_line(changes, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        parse_benchmark("mine", line(task_id="Mine/first") + line(**changes))


def test_a_file_without_problems_is_refused():
    with pytest.raises(InputError, match="holds no problems"):
        parse_benchmark("mine", "\n")


def test_the_digest_covers_the_hidden_tests_and_the_visible_part_does_not():
    one, other = problem(), problem(plus_input=[[3]])
    assert one.digest != other.digest
    assert one.visible == other.visible
    assert Problem.from_json(one.to_json()).digest == one.digest


ATOMS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.complex_numbers(allow_nan=False),
    st.binary(max_size=3),
    st.sampled_from(["a", "$tuple", "$int"]),
)
VALUES = st.recursive(
    ATOMS | st.sets(ATOMS, max_size=3) | st.frozensets(ATOMS, max_size=3),
    lambda each: st.lists(each) | st.tuples(each, each) | st.dictionaries(ATOMS, each),
    max_leaves=8,
)


@pytest.mark.slow
@given(VALUES)
def test_inputs_keep_their_values_and_types(value):
    text = encode_inputs([[value, 10**5000]])
    [[back, huge]] = decode_inputs(text)
    assert (back, type(back), huge == 10**5000) == (value, type(value), True)
    assert encode_inputs([[back, huge]]) == text


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("humaneval+", 164), ("mbpp+", 378)])
def test_the_datasets_load_the_same_whole_or_on_demand(datasets, name, size):
    benchmark = load_benchmark(name)
    assert len(benchmark.problems) == size
    assert open_catalogue(name).whole() == benchmark


def test_mbpp_has_its_input_types_and_rules(datasets):
    problems = open_catalogue("mbpp+").problems
    assert decode_inputs(problems["Mbpp/2"]().base_inputs)[0] == [(3, 4, 5, 6), (5, 7, 4, 10)]
    assert decode_inputs(problems["Mbpp/252"]().base_inputs)[0] == [1 + 0j]
    assert problems["Mbpp/2"]().rule == "same_set"
    assert problems["Mbpp/793"]().plus_inputs == "[]"


def test_a_wrong_override_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("MBPP_OVERRIDE_PATH", str(tmp_path / "none"))
    with pytest.raises(InputError, match=r"MBPP_OVERRIDE_PATH is .*, which does not exist"):
        load_benchmark("mbpp+")


@pytest.mark.slow
def test_a_download_is_kept_whole_or_not_at_all(monkeypatch, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    cached, served = tmp_path / "cache" / "set.jsonl", tmp_path / "set.gz"
    dataset = replace(HUMANEVAL, variable="NO_SUCH_OVERRIDE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/set.gz"
        monkeypatch.setattr(Dataset, "_url_and_cache", lambda _: (url, cached))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            served.write_bytes(gzip.compress(line().encode())[:-9])
            with pytest.raises(InputError, match="set NO_SUCH_OVERRIDE to its path"):
                dataset.path()
            assert dataset.needs_download()
            served.write_bytes(gzip.compress(line().encode()))
            assert dataset.path().read_text() == line()
        finally:
            server.shutdown()
    assert list(cached.parent.iterdir()) == [cached]
