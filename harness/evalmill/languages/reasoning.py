"""The markers of a model's reasoning, and a reply without it."""

import re
from collections.abc import Callable

_ORDINARY = r"thoughts?|reasoning|scratchpad|analysis"
_THOUGHT = rf"(?:seed:)?think(?:ing)?|{_ORDINARY}"

_REASONING = re.compile(
    rf"""
      (?P<opens> <(?:{_THOUGHT})> | \[THINK\] | ◁think▷ | <\|(?:begin_of_thought|START_THINKING)\|>
               | <\|channel\|>analysis )
    | </(?:{_THOUGHT})> | \[/THINK\] | ◁/think▷ | <\|(?:end_of_thought|END_THINKING)\|>
    | <\|channel\|>final | assistantfinal
    """,
    re.VERBOSE | re.IGNORECASE,
)


# A prompt may ask for its answer in tags like these, and prose may mention any.
_DOUBTFUL = re.compile(rf"</?(?:{_ORDINARY})>|(?<=\S )<(?:{_THOUGHT})>", re.IGNORECASE)


def answer_part(text: str, masked: str, has_answer: Callable[[str], object]) -> str:
    """The text without reasoning. If that has no answer, doubtful markers count as text."""
    if has_answer(kept := without_reasoning(text, masked)):
        return kept
    more = without_reasoning(text, _DOUBTFUL.sub(lambda tag: " " * len(tag[0]), masked))
    return more if has_answer(more) else kept


def without_reasoning(text: str, masked: str) -> str:
    """A draft in the reasoning is never the answer: a server that parses reasoning hides it too.

    `masked` is the text with its strings hidden, since a marker inside one is none.
    """
    kept: list[str] = []
    start: int | None = 0
    opened = False
    for mark in _REASONING.finditer(masked):
        before = masked[max(mark.start() - 2, 0) : mark.start()]
        if start is not None and before.endswith("`") and before != "``":
            continue  # Prose that quotes the tag.
        if mark["opens"]:
            if start is not None:
                kept.append(text[start : mark.start()])
            start, opened = None, True
        elif start is None or not opened:
            # With no opening tag, the chat template put it in the prompt.
            start, opened = mark.end(), True
    if start is not None:
        kept.append(text[start:])
    return "\n".join(kept)
