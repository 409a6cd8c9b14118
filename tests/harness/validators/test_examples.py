import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.benchmarks import load_benchmark
from evalmill.validators.examples import find_examples
from evalmill.validators.sandboxed import check_examples


def found(text):
    prompt = f'def f(a, b):\n    """Do it.\n    {text}\n    """\n'
    return [(each.source, each.expected) for each in find_examples(prompt, "f")]


@pytest.mark.parametrize(
    "text",
    [
        ">>> f(1, 'x')\n    [2]",
        ">>> f(1, 'x')  # why\r\n    [2]",
        ">>> f(1, 'x') == [2]",
        ">>> f(1, 'x') == [2]\n    True",
        "assert f(1, 'x') == [2], 'message'",
        "f(1, 'x') ➞ [2]",
        "* f(1,'x')==>[2] # why",
        "f(1,\n      'x') -> [\n    2]",
        "`f(1, 'x')` should return `[2]`.",
        "f(1, 'x') # => [2] (because)",
        "Examples:\n    f(1, 'x') = [2]",
        "Input: a = 1, b = 'x'\n    Output: [2]",
        "Input:\n      b : 'x'\n      a : 1\n    Output: [2]",
        "For a = 1, b = 'x', the result should be [2]",
    ],
)
def test_the_forms_that_people_write(text):
    assert found(text) == [("f(1, 'x')", [2])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">>> f(1, 2) == 3\n    False", [("f(1, 2) == 3", False)]),
        ("f(1, 2) => true", [("f(1, 2)", True)]),
        ("f(1, 2) -> 9 - 1 - 2 = 6", [("f(1, 2)", 6)]),
        ("assert not f(1, 2)", [("bool(not f(1, 2))", True)]),
        ("assert set(f(1, 2)) == set((4, 5))", [("set(f(1, 2))", {4, 5})]),
        (">>> round(f(1, 2), 1)\n    0.5", [("round(f(1, 2), 1)", 0.5)]),
    ],
)
def test_looser_forms(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "f(n, m) = 1",
        "f(1, 2) == 3 + f(0, 0)",
        "g(1, 2) == 3",
        "g(f(1, 2)) == 3",
        "1 + f(1, 2) == 3",
        "f(1, 2) returns 3 times as much",
        ">>> f(1, 2)",
        ">>> f(1, 2)\n    Traceback (most recent call last):",
        ">>> f(1, 2)\n    [1, 2, ...]",
        ">>> f(1, 2)\n    1\n    2",
        ">>> f(data, 2)\n    3",
        "f(1, 2) = 3 starts the sequence.\n    f(2, 2) = 3\n    Examples:",
        "f(__import__('os').getpid(), 2) == 3",
        "Input: a = 1\n    Output: 2",
    ],
)
def test_what_is_in_doubt_is_left_out(text):
    assert found(text) == []


PIECES = ["f(", ")", "[", "]", "{", "}", "1", ",", "'", " == ", ">>> ", "\n", "assert ", "Input: "]


@given(st.lists(st.sampled_from([*PIECES, "set(", "Output: ", "-", "\0", "*", ":"]), max_size=25))
def test_no_prompt_breaks_it(pieces):
    assert all("f(" in source for source, _ in found("".join(pieces)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "with_examples", "examples", "mistaken"),
    [
        ("starter", None, None, []),
        # These three prompts contradict their own reference solutions.
        ("humaneval+", 155, 445, ["HumanEval/47", "HumanEval/116", "HumanEval/148"]),
        ("mbpp+", 377, 377, []),
    ],
)
async def test_reference_solutions_meet_their_prompts_examples(
    datasets, grader, name, with_examples, examples, mistaken
):
    problems = load_benchmark(name).problems
    each = {problem: find_examples(problem.prompt, problem.entry_point) for problem in problems}
    assert sum(map(bool, each.values())) == (with_examples or len(problems))
    assert examples in (None, sum(map(len, each.values())))
    verdicts = {
        p.task_id: await check_examples(grader.check_cases, p.reference, p.entry_point, cases)
        for p, cases in each.items()
    }
    assert [task_id for task_id, verdict in verdicts.items() if not verdict.passed] == mistaken
