"""Cutting a reply at its fences, and at a model's special tokens.

Fences are not paired, since models drop, double and nest them. Every stretch between two is a
block, prose included, and what it holds decides whether it is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalmill.languages.markers import SPECIAL_TOKEN
from evalmill.languages.python.literals import mask

_PYTHON = r"(?:i?python|py)[0-9.]*+"
_TAG = r"(?:code|pre|python|solution|answer|final_answer|output|response)"
# The set comes first for `re` to skip to, and so a line's start is matched as a line end.
_FENCE = re.compile(
    rf"""
    [`\n<\[\\]
    (?: (?: (?<=`) `{{2,}}+ | (?<=\n) [ \t]*+~{{3,}}+(?=[ \t]*+\w*+[ \t]*+$) )
        (?: [ \t]*+ \{{?\.?(?P<python>{_PYTHON})\b
            (?: [ \t]++(?=def\b|import\b|from\b) | [^\n`]*+ )
          | [ \t]*+ (?P<other>[\w+\#-]++) [ \t]*+ $ )?
      | (?<=\n) [ \t]*+ (?: (?:<{_TAG}(?:[ ][^<>\n]{{0,80}})?>)+ | \[(?-i:PYTHON|BEGIN|CODE)\]
                          | \\begin\{{code\}} )
      | (?<=\n) \[(?-i:DONE|END)\]
      | (?<=<) /{_TAG}> | (?<=\[) /(?:PYTHON|CODE)\] | (?<=\\) end\{{code\}} )
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class CodeBlock:
    """Text between fences. `language` is "" if no fence said. `closed`: a fence follows."""

    text: str
    language: str
    closed: bool


def blocks(text: str, masked: str) -> Iterator[CodeBlock]:
    start, language = 0, ""
    for fence in _FENCE.finditer("\n" + masked):
        end = fence.start() - (not fence[0].startswith("\n"))
        yield CodeBlock(text[start:end].removeprefix("\n"), language, closed=True)
        start, language = fence.end() - 1, "python" if fence["python"] else fence["other"] or ""
    yield CodeBlock(text[start:].removeprefix("\n"), language, closed=False)


_TOKEN = re.compile(SPECIAL_TOKEN, re.VERBOSE | re.MULTILINE)
# With no anchor to try at each character, this rules tokens out ten times as fast.
_LIKE_A_TOKEN = re.compile(SPECIAL_TOKEN.replace("^[ ]?", ""), re.VERBOSE)


def ends_in_a_comment(text: str) -> bool:
    """Whether a special token is stuck to a comment, where Python's parser cannot object to it."""
    if not (_LIKE_A_TOKEN.search(text) and _TOKEN.search(text)):
        return False
    masked = mask(text)
    return any(masked.endswith("#", 0, token.start()) for token in _TOKEN.finditer(masked))


def turns(text: str, masked: str) -> Iterator[str]:
    """The stretches between special tokens. After the one that answers, a model only rambles."""
    start = 0
    for token in _TOKEN.finditer(masked) if _LIKE_A_TOKEN.search(masked) else ():
        yield text[start : token.start()]
        start = token.end()
    yield text[start:]
