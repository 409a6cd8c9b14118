import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.languages.python import find_function
from evalmill.settings import GradingSettings
from perf.extraction_time import PROMPT, SHAPES, reply_of
from tests.support.needs import shared_file

RIGHT = "def add(x, y):\n    return x + y\n"
PIECES = [
    *("```", "```python\n", "\n", "\r", "    ", "'", '"""', "#", "\\", "(", ")", "@", "\f", "\0"),
    *("<think>", "</think>", "<|im_end|>", "é", "\ud800", "; ", "Some words", ">>> ", "x = 1"),
    *("def add(x, y):", "return x", "print(add(1, 2))", "import os", "add = add", RIGHT),
]


def found(reply, continues=False, prompt=PROMPT, entry_point="add", **settings):
    settings = GradingSettings(**settings)
    return find_function(
        reply, prompt=prompt, entry_point=entry_point, continues=continues, settings=settings
    )


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans(), st.booleans())
def test_no_reply_raises_or_gains_an_entry_point(reply, continues, with_prompt):
    code = found(reply, continues, with_prompt=with_prompt)
    assert continues or "add" in reply or "add" not in code


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_an_answer_is_found_before_any_amount_of_noise(shape):
    noise = reply_of(shape, 8_000).replace("add", "sum")
    assert found(f"```python\n{RIGHT}```\n{noise}") == RIGHT


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HumanEvalPlus", "MbppPlus"])
def test_every_reference_solution_comes_through_whole(name):
    with gzip.open(shared_file(f"data/{name}.jsonl.gz"), "rt") as file:
        for problem in map(json.loads, file):
            prompt, body = problem["prompt"], problem["canonical_solution"]
            asked = {"prompt": prompt, "entry_point": problem["entry_point"]}
            program = (prompt + body).replace("\r\n", "\n")
            assert found(program, **asked) == program
            assert found(body, continues=True, **asked) == program
            assert found(f"Here:\n```python\n{program}\n```\nDone.", **asked) == program + "\n"
