import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill.analysis import trace
from evalmill.analysis.outline import outline_of
from evalmill.model.chat import as_text
from tests.support.made_sweeps import make_run
from tests.support.made_traces import every_call, make_call, make_candidates, with_calls


@pytest.mark.parametrize(
    ("words", "standings", "fate", "ending"),
    [
        ("P w", [1, 0], "passed", "Candidate 1 of 2 was chosen."),
        (
            "rP P",
            [1, 1],
            "repaired",
            "chosen, as the earliest of 2 equals. Attempt 2 is the answer.",
        ),
        ("w rP", [0, 1], "selected", "Candidate 2 of 2 was chosen. Attempt 3 is the answer."),
        ("P B", [0, 1], "missed", "chosen. Candidate 1 was right, and lost."),
        ("w P P", [2, 0, 1], "missed", "(attempts). Candidate 3 and 1 other were right, and lost."),
        ("w B", [0, 1], "accepted", "chosen. None was right."),
        ("r w", [-2, -1], "wrong", "2 of 2 was chosen. Degraded (attempts). None was right."),
    ],
)
def test_a_fate_says_what_selection_did(words, standings, fate, ending):
    run = make_candidates(words, standings)
    assert trace.fate(run) == fate
    assert trace.ending(run).endswith(ending)


@pytest.mark.parametrize(
    ("standings", "texts"),
    [
        ([2 / 3, 1 / 3], ["0.667", "0.333"]),
        ([1.0002, 1], ["1.0002", "1"]),
        ([1200, 0], ["1200", "0"]),
    ],
)
def test_unequal_standings_read_as_unequal(standings, texts):
    assert list(trace.standings(make_candidates("w w", standings)).values()) == texts


def test_each_call_stands_where_it_was_made():
    outline = outline_of(every_call())
    (lost,), (first, repair) = outline.candidates

    def titles(calls):
        return [each.title for each in calls]

    assert titles(outline.opening.calls) == ["tests, asked once for the problem"]
    assert (lost.before, first.before, first.after) == ([], [], [])
    assert titles(lost.after) == [
        "in vain, asked by the repair strategy, for a repair that was not made"
    ]
    assert titles(repair.before) == ["reflection, asked by the repair strategy"]
    assert [(each.title, each.call.key) for each in repair.after] == [
        ("judge, asked by a validator", "candidate2/2/validate.2/0"),
        ("a discarded reply", "candidate2/2/generate"),
        ("judge, asked by a validator, of the discarded reply", "candidate2/2/validate/0"),
    ]
    assert titles(outline.closing.calls) == ["vote, asked by the selector"]
    assert (first.previous, repair.previous) == (None, first.attempt)
    nodes = {step.node for each in (lost, first, repair) for step in each.steps}
    assert nodes == {"Generate", "Validate", "Decide"}


def test_the_call_that_an_agent_passed_on_is_its_last():
    run = make_run("T/0", 0, "P")
    passed_on = make_call("1/generate/a", 1, "answer", run.attempts[0].reply.text)
    ((only,),) = outline_of(
        with_calls(run, passed_on, make_call("1/generate/b", 1, "plan"))
    ).candidates
    assert [each.call.name for each in only.before] == ["plan", "answer"]


_PIECES = st.lists(st.sampled_from(["a", "\n", "\n\n", "User:", "User:\n", "Assistant:\n"])).map(
    "".join
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(_PIECES, _PIECES)
def test_a_chat_reads_as_its_turns_whatever_the_model_said(first, second):
    chat = [
        *(("system", "Be brief."), ("user", "Write f."), ("assistant", first)),
        *(("user", "Again."), ("assistant", second), ("user", "Once more.")),
    ]
    transcript = as_text([{"role": role, "content": text} for role, text in chat])
    assert trace.turns(transcript, [first, second]) == chat


def test_a_prompt_that_quotes_a_chat_has_no_turns():
    assert trace.turns("Parse this.\n\nUser:\nHi\n\nAssistant:\nHello") == []
