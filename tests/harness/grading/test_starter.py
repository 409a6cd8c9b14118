"""The starter benchmark: its examples are true, and its plus tests earn their name."""

import doctest

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROBLEMS = {each.entry_point: each for each in load_benchmark("starter").problems}

# Each is right on the base tests, and is a mistake that a model makes.
PLAUSIBLE = {
    "rectangle_perimeter": "lambda w, h: 2 * (w + h) if w and h else 0",
    "sum_of_squares": "lambda numbers: sum(n * n for n in numbers if n > 0)",
    "count_vowels": "lambda text: sum(letter in 'aeiou' for letter in text)",
    "clamp": "lambda value, low, high: min(max(value, low, 0), high)",
    "keep_even": "lambda numbers: [n for n in dict.fromkeys(numbers) if n % 2 == 0]",
    "reverse_words": "lambda sentence: ' '.join(sentence.split(' ')[::-1])",
    "digit_sum": "lambda n: n % 10 + digit_sum(n // 10) if n > 0 else 0",
    "is_sorted": "lambda numbers: numbers == sorted(set(numbers))",
    "running_total": "lambda ns: [abs(sum(ns[: i + 1])) for i in range(len(ns))]",
    "initials": "lambda name: ''.join(filter(str.isupper, name.title()))",
    "drop_repeats": "lambda items: [n for n in dict.fromkeys(items) if n]",
    "second_largest": "lambda ns: max(0, *(n for n in ns if n < max(ns)))",
}


@pytest.mark.parametrize("name", PROBLEMS)
async def test_the_reference_gives_the_prompts_examples(sandbox, name):
    problem = PROBLEMS[name]
    examples = doctest.DocTestParser().get_examples(problem.prompt.rpartition('"""')[0])
    assert examples
    script = "\n".join(
        f"assert repr({each.source.strip()}) == {each.want.strip()!r}" for each in examples
    )
    verdict = await Grader(sandbox).run_script(problem.reference, script)
    assert verdict.passed, verdict.reason


@pytest.mark.parametrize("name", PROBLEMS)
async def test_the_plus_tests_catch_what_the_base_tests_miss(sandbox, name):
    grade = await Grader(sandbox).grade(PROBLEMS[name], f"{name} = {PLAUSIBLE[name]}")
    assert (grade.base, grade.plus, grade.kind) == (True, False, "wrong_answer")
