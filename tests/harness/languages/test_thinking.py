"""Setting inline thinking apart from the answer."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill.benchmarks.samples import Sample
from evalmill.errors import InputError
from evalmill.languages.markers import KNOWN
from evalmill.languages.python import find_function, find_program, find_script
from evalmill.languages.quoting import quotable
from evalmill.languages.thinking import check_markers, put_together, set_apart, thinking_text
from evalmill.reply import Reasoning, Reply, as_written
from evalmill.settings import GradingSettings

DRAFT = "We try:\n```python\ndef f():\n    return 1\n```\nNo."
CODE = "def f():\n    return 2\n"
ANSWER = f"```python\n{CODE}```"
OWN = [("<ponder>", "</ponder>")]


def found(text, continues=False):
    return find_function(text, 'def f():\n    """Two."""\n', "f", continues, GradingSettings())


@pytest.mark.parametrize(
    ("opener", "closer"),
    [
        *KNOWN,
        *OWN,
        ("\ufeff\n<Think>\n", "\n</Think>\n\n"),
        ("<thinking>", "</think>"),
        ("", "\n</think>\n"),
        ("<|channel>thought\n", "<channel|>"),
        (
            "<|start|>assistant<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
        ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
        ("<think></think><think>", "</think>"),
    ],
)
@pytest.mark.parametrize("opened", [False, True])
def test_the_answer_is_left_and_the_thinking_is_kept_as_written(opener, closer, opened):
    whole = Reply(opener + DRAFT + closer + ANSWER)
    reply = set_apart(whole, opened, OWN)
    assert reply.text == ANSWER
    assert reply.reasoning == Reasoning(opener + DRAFT + closer, inline=True)
    assert thinking_text(reply.reasoning, OWN) == DRAFT
    assert put_together(reply) == whole


@pytest.mark.parametrize(
    "thought",
    [
        'The docstring """ is left open',
        "f()  # 'Ab', good.",
        'A 5" nail',
        "The budget ends it in the ",
        'I call text.split("</think>") here.',
        "It ends at `</think>`, or at the </think> tag.",
        'def f():\n    """Cut at\n    </think>\n    """\nSo.',
        "The form is <reasoning>why</reasoning>, then code.",
    ],
)
@pytest.mark.parametrize("opener", ["<think>", ""])
def test_nothing_in_the_thinking_hides_its_end_or_ends_it_early(opener, thought):
    reply = set_apart(Reply(f"{opener}{thought}</think>{ANSWER}"), opened=not opener)
    assert (reply.text, thinking_text(reply.reasoning)) == (ANSWER, thought.strip())


@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        f"analysis of the task:\n{ANSWER}",
        f"Analysis: it is two.\n{ANSWER}",
        f"analysis = 2\n{CODE}",
        f"analysisResult = 2\n{CODE}",
        f"assistantfinal = 2\n{CODE}",
        f'TAG = "</think>"\n{CODE}',
        f'"""Cut at\n</think>\nand go on."""\n{CODE}',
        f"# Cuts <think>...</think> out.\n{CODE}",
        f"```python\n# Cuts [THINK]...[/THINK] out.\n{CODE}```",
        f"{ANSWER}\nIt has no `</think>`.",
        f"{ANSWER}\nIt leaves the </think> alone.",
    ],
)
def test_what_only_looks_like_a_marker_is_text(text):
    assert set_apart(Reply(text)) == Reply(text)
    for reply in (text, f"<think>Hm.</think>{text}"):
        assert CODE in found(reply)
        assert CODE in find_script(reply, "f")


@pytest.mark.parametrize(
    "text",
    [
        f"<reasoning>\n{ANSWER}\n</reasoning>\nDone.",
        f"<think>Hm.</think>{ANSWER}</think>Done.",
        f"{ANSWER}<think>Was that right?</think>Yes.",
    ],
)
def test_a_reply_that_reads_two_ways_stays_whole_and_keeps_its_code(text):
    assert set_apart(Reply(text)) == Reply(text)
    assert find_program(text) == CODE


@pytest.mark.parametrize(
    ("opener", "opened"),
    [("", True), ("<think>", False), ("analysis", False), ("Well. <ponder>", False)],
)
def test_thinking_that_never_ends_leaves_no_answer(opener, opened):
    reply = set_apart(Reply(opener + DRAFT, completion_tokens=30), opened, OWN)
    assert reply.text == ""
    assert reply.reasoning == Reasoning(opener + DRAFT, 30, inline=True, closed=False)
    assert put_together(reply) == Reply(opener + DRAFT, completion_tokens=30)


@pytest.mark.parametrize("field", [Reasoning("Hm."), Reasoning(""), Reasoning("", 40)])
def test_with_a_field_of_the_servers_the_content_is_the_answer(field):
    reply = Reply(ANSWER, reasoning=field)
    assert set_apart(reply, opened=True) == reply


def test_the_servers_count_is_kept_and_otherwise_one_is_estimated():
    text = "<think>Hm, two.</think>" + "x" * 23
    counted = Reply(text, completion_tokens=100, reasoning=Reasoning("", 7))
    assert set_apart(counted).reasoning == Reasoning(text[:23], 7, inline=True)
    assert put_together(set_apart(counted)) == counted
    guessed = set_apart(Reply(text, completion_tokens=100)).reasoning
    assert (guessed.tokens, guessed.estimated) == (50, True)


def test_a_body_keeps_its_indentation():
    assert set_apart(Reply("<think>Hm.</think>\n\n    return 2")).text == "    return 2"


PIECES = [
    *("<think>", "</think>", "<analysis>", "</analysis>", "[/THINK]", "analysisSo", " the "),
    *("assistantfinal", "<|message|>", "<turn|>", '"', "'", '"""', "`", "# ", "\n", "\r", " ", "{"),
    *("```", "```python\n", "    return 3\n", "print(1)\n", "\ufeff", DRAFT, CODE, ANSWER),
]


@pytest.mark.slow
@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_split_loses_no_byte_and_changes_no_code(text):
    assert as_written(set_apart(Reply(text), opened=True)) == text
    reply = set_apart(Reply(text))
    assert as_written(reply) == text
    assert found(reply.text) == found(text)
    assert found(reply.text, continues=True) == found(text, continues=True)
    assert find_program(reply.text) == find_program(text)
    assert find_script(reply.text, "") == find_script(text, "")


@pytest.mark.parametrize(
    ("markers", "fault"),
    [
        ([("", "</a>")], "3 to 200 characters"),
        ([("<a>", "\n\n\n")], "3 to 200 characters"),
        ([("<a>", "```python")], "code fence"),
        ([("Thought", "Answer")], "plain word"),
        ([("---", "---")], "both open and close"),
        ([("</think>", "</a>")], "both open and close"),
        ([(f"<a{n}>", f"</a{n}>") for n in range(17)], "at most 16"),
    ],
)
def test_unusable_markers_are_refused(markers, fault):
    with pytest.raises(InputError, match=fault):
        check_markers(markers)


def test_markers_may_be_sentences_and_hold_any_sign():
    markers = [["My thoughts (.*):", "My answer]:"], *map(list, KNOWN[:2])]
    check_markers(markers)
    assert set_apart(Reply("My thoughts (.*): hm. My answer]:\n2"), False, markers).text == "2"


@pytest.mark.parametrize("opener", ["<think>", ""])
@pytest.mark.parametrize("quotes", ['"""', "'''"])
def test_stray_quotes_on_both_sides_do_not_hide_the_end(opener, quotes):
    answer = f"```python\ndef f(): return 1\n```\nI kept the `{quotes}`."
    reply = Reply(f"{opener}It starts with {quotes} there.\n</think>\n\n{answer}")
    assert set_apart(reply, opened=not opener).text == answer


@pytest.mark.parametrize(
    ("text", "thinks"),
    [
        ("analysis1. We need a sum", True),
        ("analysis**Task** is a sum", True),
        ("assistantanalysisWe need a sum", True),
        ("analysisLen, b = 1, 2", False),
        ("analysis**2", False),
        ("[think] = [1]", False),
    ],
)
def test_a_marker_without_its_tokens_is_told_from_code(text, thinks):
    assert (set_apart(Reply(text)).text == "") == thinks


def test_ordinary_tags_before_a_function_are_not_quoted():
    assert quotable("<thought>Use {}.</thought>\ndef f(): ...").strip() == "def f(): ..."


def test_a_samples_empty_field_does_not_close_the_thinking_of_a_cut_reply():
    sample = Sample("t", "A draft", False, "", reasoning="", finish_reason="length")
    assert set_apart(sample.as_reply(), opened=True).text == ""
