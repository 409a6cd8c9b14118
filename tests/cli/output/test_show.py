import re

import pytest

from evalmill.sweepfile.records import FailedRun
from tests.support.in_process import evalmill
from tests.support.made_sweeps import HOSTILE, make_results, make_run, save
from tests.support.made_traces import (
    every_call,
    make_call,
    make_candidates,
    selecting,
    with_calls,
)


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


def test_candidates_are_traced_in_turn_with_their_calls(tmp_path):
    words = evalmill("show", save(tmp_path / "a.db", selecting(every_call())), "T/0").words
    in_order = [
        "0 a later candidate passed candidate 2: runtime_error → passed (1 of 2 right)",
        "3 attempts and 7 other calls · 229 + 141 tokens",
        "2 1 runtime_error → passed chosen 1 0.25 wrong_answer",
        "Before the candidates Prepare (1.0 s, 10 tokens) call: tests",
        "shared with another run prompt asked at once/tests/0 reply said at once/tests/0",
        "Candidate 1: lost, with standing 0.25.",
        "Candidate 2: chosen, with standing 1.",
        "Attempt 3 60 + 40 tokens · $0.0010 call: reflection",
        "diff to attempt 2",
        "grade: base and plus passed call: judge",
        "call: a discarded reply by large · 7 + 3 tokens",
        "Selection Select (500 ms) call: vote",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), words)
    assert words.count("diff to") == 1


def test_of_many_candidates_the_first_the_chosen_and_a_right_loser_are_traced(tmp_path):
    run = make_candidates("w " * 40 + "P " + "w " * 58 + "B", list(range(100)))
    sweep = save(tmp_path / "a.db", selecting(run, attempts=1))

    def traced(*flags):
        return re.findall(r"(?m)^Candidate (\d+):", evalmill("show", sweep, "0", *flags).stdout)

    assert traced() == ["1", "41", "100"]
    assert "41 40 passed right, and lost" in evalmill("show", sweep, "0").words
    assert len(traced("--full")) == 100


def test_a_right_first_attempt_is_not_said_to_be_the_answer(tmp_path):
    sweep = save(tmp_path / "a.db", selecting(make_candidates("P rP", [0, 1])))
    assert "passed, as attempt 1 did. Candidate 2 of 2" in evalmill("show", sweep, "0").words


def test_a_long_call_is_folded_also_in_a_plain_evaluation(tmp_path):
    lines = "\n".join(f"line {number}." for number in range(200))
    run = with_calls(make_run("T/0", 0, "P"), make_call("1/generate/0", 1, "plan", lines))
    sweep = save(tmp_path / "a.db", selecting(run, attempts=1))
    folded = evalmill("show", sweep, "0").words
    assert re.search(r"call: plan.* line 5\. \[1,\d+ characters folded.* line 199\.", folded)
    assert "line 100." not in folded
    assert "line 100." in evalmill("show", sweep, "0", "--full").words


def test_a_call_stays_text_and_a_chat_reads_as_turns(tmp_path):
    text = f"User:\n{HOSTILE}\n\nAssistant:\nHello\nAttempt 9"
    shown = evalmill("show", save(tmp_path / "a.db", selecting(every_call(text))), "T/0")
    assert not re.search("[\x1b\x07\r\u202e]", shown.stdout)
    assert re.search(r"prompt, user </script>.*\[bold red\].* prompt, assistant Hello", shown.words)
    assert re.findall("(?m)^Attempt (.)", shown.stdout) == ["1", "2", "3"]
