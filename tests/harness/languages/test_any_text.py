import ast
import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.languages.python import find_function
from evalmill.languages.python.syntax import parse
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


@pytest.mark.parametrize(
    "source",
    [
        *("import os ", "- x if y else z", "not x ", "async def f(): ...", "x in y", "*a, b = c"),
        *("match x :\n case 1: ...", "x = '`'", 'x = "`"', "x  # `x`", "x and y ", "if a: b"),
    ],
)
def test_a_program_that_is_a_little_like_prose_parses(source):
    assert ast.dump(parse(source)) == ast.dump(ast.parse(source))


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


@pytest.mark.slow
def test_a_parser_short_of_memory_does_not_call_a_program_broken():
    script = """
import resource, psutil
from evalmill.languages.python.syntax import parse
assert parse("-" * 100_000 + "1") is None
source = "x = [1, 2]\\n" * 80_000
room = psutil.Process().memory_info().vms + (20 << 20)
resource.setrlimit(resource.RLIMIT_AS, (room, room))
try:
    print(parse(source))
except MemoryError:
    print("short")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "short\n"
