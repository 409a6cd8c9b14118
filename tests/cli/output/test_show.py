import re

import pytest

from evalmill.sweepfile.records import FailedRun
from tests.support.in_process import evalmill
from tests.support.made_sweeps import HOSTILE, make_results, save


@pytest.fixture
def sweep(tmp_path):
    failure = FailedRun("T/1", 3, "connection", "The server hung up.")
    first = make_results(["P P P P", "P rP wrs"], failures=[failure], label="first")
    return save(tmp_path / "a.db", first, make_results(["B", "B"], id=2, label="second"))


def test_it_lists_the_runs_and_traces_one_that_was_repaired(sweep):
    words = evalmill("show", sweep, "T/1", "--cell", "first").words
    in_order = [
        "1 repaired runtime_error → passed",
        "3 run failed connection: The server hung up.",
        "Sample 1: repaired. Attempt 2 is the answer.",
        "1: Generate (1.9 s, 100 tokens) → Validate (100 ms) → Decide (<1 ms)",
        "prompt Write f. This is attempt 1. reply Here it is:",
        "visible checks: runtime_error, score 0.00 f(2) gave 3, expected 4",
        "diff to attempt 1",
        "- return y * 1 # r + return y * 2 # P",
        "grade: base and plus passed",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), words)
    assert words.count("Sample ") == 1


def test_samples_and_cells_can_be_chosen(sweep):
    words = evalmill("show", sweep, "1", "--sample", "2").words
    assert "Sample 2: wrong. Degraded (attempts): attempt 1 was the best." in words
    assert "second" not in words
    every = evalmill("show", sweep, "t/1", "--all").words
    assert every.count("Sample ") == 4
    assert "Sample 0: accepted but wrong." in every


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["T/11"], "has no problem 'T/11'. The nearest is 'T/1'."),
        (["T/1", "--sample", "9"], "no finished sample 9. They go from 0 to 3."),
        (["T/1", "--cell", "third"], "1 'first', 2 'second'"),
    ],
)
def test_what_is_not_there_is_named(sweep, arguments, message):
    assert message in evalmill("show", sweep, *arguments, status=2).stderr


def test_a_reply_stays_text(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["wP"], text=f"{HOSTILE}\rAttempt 9\nAttempt 8"))
    shown = evalmill("show", sweep, "T/0")
    assert not re.search("[\x1b\x07\r\u202e]", shown.stdout)
    assert "[bold red]markup[/][/x]" in shown.words
    assert re.findall("(?m)^Attempt .", shown.stdout) == ["Attempt 1", "Attempt 2"]
