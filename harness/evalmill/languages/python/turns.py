"""Taking a model's reasoning and its special tokens out of a reply."""

import re
from collections.abc import Iterator

from evalmill.languages.python.literals import mask

_THOUGHT = r"(?:seed:)?think(?:ing)?|thoughts?|reasoning|scratchpad|analysis"
_REASONING = re.compile(
    rf"""
      (?P<opens> <(?:{_THOUGHT})> | \[THINK\] | ◁think▷ | <\|(?:begin_of_thought|START_THINKING)\|>
               | <\|channel\|>analysis )
    | </(?:{_THOUGHT})> | \[/THINK\] | ◁/think▷ | <\|(?:end_of_thought|END_THINKING)\|>
    | <\|channel\|>final | assistantfinal
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""
      <[|｜][^\s<>|｜]{1,40}[|｜]> | </s> | ^[ ]?<s> | \[/?INST\] | \[EOS\]
    | <(?: eos | bos | pad | EOT | (?:start|end)_of_turn | file_sep | fim_[a-z]{3,6}
         | endoftext | end_of_text | seed:eos | extra_id_[0-9] )>
    """,
    re.VERBOSE | re.MULTILINE,
)


def without_reasoning(text: str, masked: str) -> str:
    """A draft in the reasoning is never the answer: a server that parses reasoning hides it too."""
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


def ends_in_a_comment(text: str) -> bool:
    """Whether a special token is stuck to a comment, where Python's parser cannot object to it."""
    if not _TOKEN.search(text):
        return False
    masked = mask(text)
    return any(masked.endswith("#", 0, token.start()) for token in _TOKEN.finditer(masked))


def turns(text: str, masked: str) -> Iterator[str]:
    """The stretches between special tokens. After the one that answers, a model only rambles."""
    start = 0
    for token in _TOKEN.finditer(masked):
        yield text[start : token.start()]
        start = token.end()
    yield text[start:]
