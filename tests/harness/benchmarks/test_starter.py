"""The programs here are the project's own, so they run in this process."""

import doctest

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.benchmarks.inputs import decode_inputs

PROBLEMS = {each.entry_point: each for each in load_benchmark("starter").problems}

# Each is right on the base tests, and is a mistake that a model makes.
PLAUSIBLE = {
    "rectangle_perimeter": lambda w, h: 2 * (w + h) if w and h else 0,
    "sum_of_squares": lambda numbers: sum(n * n for n in numbers if n > 0),
    "count_vowels": lambda text: sum(letter in "aeiou" for letter in text),
    "clamp": lambda value, low, high: min(max(value, low, 0), high),
    "keep_even": lambda numbers: [n for n in dict.fromkeys(numbers) if n % 2 == 0],
    "reverse_words": lambda sentence: " ".join(sentence.split(" ")[::-1]),
    "digit_sum": lambda n: n % 10 + PLAUSIBLE["digit_sum"](n // 10) if n > 0 else 0,
    "is_sorted": lambda numbers: numbers == sorted(set(numbers)),
    "running_total": lambda ns: [abs(sum(ns[: i + 1])) for i in range(len(ns))],
    "initials": lambda name: "".join(filter(str.isupper, name.title())),
    "drop_repeats": lambda items: [n for n in dict.fromkeys(items) if n],
    "second_largest": lambda ns: max(0, *(n for n in ns if n < max(ns))),
}


def reference(name):
    names = {}
    exec(PROBLEMS[name].reference, names)
    return names[name]


def answers(function, inputs):
    return [function(*call) for call in decode_inputs(inputs)]


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_reference_gives_the_prompts_examples(name):
    examples = doctest.DocTestParser().get_examples(reference(name).__doc__)
    assert examples
    for example in examples:
        assert repr(eval(example.source, {name: reference(name)})) == example.want.strip()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_plus_tests_catch_what_the_base_tests_miss(name):
    base, plus = PROBLEMS[name].base_inputs, PROBLEMS[name].plus_inputs
    assert answers(PLAUSIBLE[name], base) == answers(reference(name), base)
    assert answers(PLAUSIBLE[name], plus) != answers(reference(name), plus)
