"""Code, whole programs and JSON are found behind the same markers."""

import pytest

from evalmill.languages.python import find_function
from evalmill.settings import GradingSettings
from evalmill.validators import code_in, json_schema

MARKERS = [
    ("<think>", "</think>"),
    ("", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final"),
]
ANSWER = "def f():\n    return 2\n"


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_a_draft_in_the_reasoning_is_never_the_answer(opens, closes):
    reply = (
        f"{opens}It's:\n```python\ndef f():\n    return 1\n```\n{closes}\n```python\n{ANSWER}```"
    )
    options = {"prompt": "", "entry_point": "f", "continues": False, "settings": GradingSettings()}
    assert find_function(reply, **options) == code_in(reply) == ANSWER
    with pytest.raises(ValueError, match="no JSON"):
        json_schema().parse(f'{opens}A 5" nail:\n{{"draft": 1}}\n{closes}I give up.')


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_a_marker_inside_a_string_is_text(opens, closes):
    assert json_schema().parse(f'Here: {{"a": "{opens}", "b": ["{closes}"]}}') == {
        "a": opens,
        "b": [closes],
    }
    program = f'tags = "{opens}", "{closes}"\n'
    assert code_in(f"Here:\n```python\n{program}```") == program


@pytest.mark.parametrize(
    "reply",
    [
        "<analysis>\n{}\n</analysis>",
        "The <analysis> field is left out.\n{}",
        "I left out the <think> tag.\n{}",
        "<think>Hm.</think><reasoning>\n{}\n</reasoning>",
    ],
)
def test_a_tag_that_may_be_no_marker_does_not_hide_the_only_answer(reply):
    assert json_schema().parse(reply.format('{"a": 1}')) == {"a": 1}
    assert code_in(reply.format(f"```python\n{ANSWER}```")) == ANSWER


def test_such_a_tag_is_reasoning_where_an_answer_follows_it():
    assert json_schema().parse('<analysis>\n{"a": 1}\n</analysis> It is [2].') == [2]
