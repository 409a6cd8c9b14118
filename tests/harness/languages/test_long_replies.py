"""Work is counted in calls of Python and C functions, which no busy machine changes."""

import sys
from functools import partial

import pytest

from evalmill.languages import markers
from evalmill.languages.python import find_function, find_program, find_script, statements
from evalmill.languages.python.syntax import MAX_PARSED_CHARACTERS, parse
from evalmill.languages.quoting import quotable
from evalmill.languages.thinking import set_apart
from evalmill.reply import Reply
from evalmill.settings import GradingSettings

RIGHT = "def add(x, y):\n    return x + y\n"
ANSWER = f"\n```python\n{RIGHT}```\n"
THOUGHT = 'Let\'s see: is a[i] < "b"?\n```python\ndef add(x, y):\n    return 0  # No.\n```\n'
function = partial(
    find_function, prompt="", entry_point="add", continues=False, settings=GradingSettings()
)
script = partial(find_script, entry_point="add")


def counted(work, *given):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        return work(*given), calls
    finally:
        sys.setprofile(None)


def assert_skipped(reply_with, code):
    def read(text):
        return function(text), script(text), quotable(text), set_apart(Reply(text)).text

    short, long = (reply_with(THOUGHT * times) for times in (1, 250_000 // len(THOUGHT)))
    expected = read(short)
    found, calls = counted(read, long)
    assert found == expected
    assert found[:2] == (code, code)
    assert calls < 1.2 * counted(read, short)[1]


@pytest.mark.parametrize(("opener", "closer"), markers.KNOWN)
def test_long_thinking_takes_no_more_steps_than_short(opener, closer):
    assert_skipped(lambda thought: f"{opener}{thought}{closer}{ANSWER}", RIGHT)


@pytest.mark.parametrize("unit", [THOUGHT, "Let's try 'a' and `b`, all on one line. "])
def test_nor_does_thinking_with_only_a_closing_tag(unit):
    assert_skipped(lambda thought: f"{thought.replace(THOUGHT, unit)}</think>{ANSWER}", RIGHT)


def test_nor_does_thinking_that_was_cut_off():
    assert_skipped(lambda thought: f"<think>{thought}", "")


def test_no_piece_of_a_reply_is_parsed_twice_however_many_ways_it_is_read(monkeypatch):
    parsed = []
    monkeypatch.setattr(statements, "parse", lambda text: parsed.append(text) or parse(text))
    lines = "".join(f"x{number} = = `{number}`\n> y = {number}\nz = 1\n" for number in range(20))
    function(lines)
    assert len(parsed) == len(set(parsed)) > 60


def huge(unit, times=1):
    return unit * (times * MAX_PARSED_CHARACTERS // len(unit) + 1)


NOISE = ["It isn't code. ", "Prose, on a line.\n", "```text\nNo code is in this block.\n```\n"]


@pytest.mark.parametrize("unit", NOISE)
@pytest.mark.parametrize("find", [function, script])
def test_past_the_limit_a_longer_reply_takes_no_more_steps(find, unit):
    found, calls = counted(find, huge(unit, 15) + ANSWER)
    assert found == RIGHT
    assert calls < 1.2 * counted(find, huge(unit) + ANSWER)[1]


@pytest.mark.parametrize("unit", NOISE)
@pytest.mark.parametrize("find", [function, script])
def test_an_answer_is_found_before_huge_noise_or_in_its_midst(find, unit):
    assert find(ANSWER + huge(unit)) == RIGHT
    assert find(huge(unit) + ANSWER + huge(unit)) == RIGHT


def test_a_draft_in_huge_thinking_is_no_answer():
    noise = huge(NOISE[1])
    assert function(f"Well.\n<think>{noise}{ANSWER}{noise}</think>No idea.") == ""


@pytest.mark.parametrize("row", ["'a row of the table', ", "'a row of the table',\n"])
@pytest.mark.parametrize("find", [function, script, find_program])
def test_a_program_with_a_huge_table_keeps_all_of_it(find, row):
    program = f"T = [{huge(row)}]\ndef add(x, y):\n    return T[x + y]\n"
    is_whole = find(f"Here:\n```python\n{program}```\n") == program
    assert is_whole


def test_only_so_many_markers_are_read():
    assert sum(1 for _ in markers.marks(huge("<think>", 15))) == 150_000


def test_a_script_that_is_spread_over_many_blocks_is_gathered_in_linear_time():
    def steps(count):
        helpers = [f"def f{number + 1}(x): return f{number}(x)\n" for number in range(count)]
        codes = [*helpers, f"print(f{count}(input()))\n"]
        reply = "".join(f"```python\n{code}```\n" for code in codes)
        found, calls = counted(find_script, reply, "")
        assert found == "".join(codes)
        return calls

    assert steps(100) < 5 * steps(25)
