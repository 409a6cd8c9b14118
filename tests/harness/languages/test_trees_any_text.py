"""No text makes the finder raise, or take long."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalmill.languages.trees import find_function, find_script
from tests.harness.languages.test_trees import RIGHT, TASKS, find

PIECES = [*"{}()[]<>;\"'`\\#$=\n\0é😀\ud800", "```", "```L\n", "twice", "/*", "<<a", "</think>"]
UNITS = [
    *["{", "}", "(", "a<", "`", "```\n", "```L\ntwice(\n", "x ``` \n", " ", "\n", "a", "${", "(("],
    *["A b c ", "a(", "/*", "'", "<s>", "<think>", "f(){}\n", "twice(){", "|", "#[a]", "a=b\n"],
]


def both(language, reply):
    grammar, prompt = TASKS[language]
    reply = reply.replace("```L", f"```{language}")
    found = [find_function(grammar, reply, prompt, "twice", each) for each in (False, True)]
    return [code.encode() for code in (*found, find_script(grammar, reply))]


def damaged(rng):
    language, reply, _ = rng.choice(list(RIGHT.values()))
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(reply) + 1)
        reply = reply[:start] + rng.choice(PIECES) + reply[start + rng.choice([0, 1, 9]) :]
    return language if rng.random() < 0.8 else rng.choice(list(TASKS)), reply


def test_damaged_replies_give_the_same_text_in_any_thread():
    rng = random.Random(0)
    cases = [damaged(rng) for _ in range(100)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: both(*case), cases)) == [both(*case) for case in cases]


def test_deep_nesting_is_kept():
    body = "return " + "(" * 5000 + "n" + ")" * 5000 + ";"
    assert body in find("js", body)


def test_a_right_function_survives_endless_rambling():
    code = find("js", "  return 2 * n;\n}\n" + "console.log(twice(1));\n" * 9000, continues=True)
    assert "2 * n" in code and "console" not in code


def test_a_function_too_long_to_parse_is_not_cut():
    body = "  n++;\n" * 9000 + "  return n;\n}"
    assert body in find("js", body, continues=True)
    assert body in find("js", f"```js\nfunction twice(n) {{\n{body}\n```")


@pytest.mark.slow
@pytest.mark.parametrize(("place", "unit"), list(enumerate(UNITS)))
def test_a_megabyte_of_one_thing_takes_seconds_at_most(place, unit):
    language = list(TASKS)[place % len(TASKS)]
    started = time.process_time()
    both(language, "```L\ntwice;\n" + unit * (1_000_000 // len(unit)))
    assert time.process_time() - started < 20
