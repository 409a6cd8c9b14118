"""Cutting a reply at its fences.

Fences are not paired, since models drop, double and nest them. Every stretch between two is a
block, prose included, and what it holds decides whether it is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_PYTHON = r"(?:i?python|py)[0-9.]*+"
_TAG = r"(?:code|pre|python|solution|answer|final_answer|output|response)"
_FENCE = re.compile(
    rf"""
      (?: `{{3,}}+ | ^[ \t]*+~{{3,}}+(?=[ \t]*+\w*+[ \t]*+$) )
      (?: [ \t]*+ \{{?\.?(?P<python>{_PYTHON})\b (?: [ \t]++(?=def\b|import\b|from\b) | [^\n`]*+ )
        | [ \t]*+ (?P<other>[\w+\#-]++) [ \t]*+ $ )?
    | (?P<opens> ^[ \t]*+ (?: (?:<{_TAG}(?:[ ][^<>\n]{{0,80}})?>)+ | \[(?-i:PYTHON|BEGIN|CODE)\]
                            | \\begin\{{code\}} ) )
    | </{_TAG}> | \[/(?:PYTHON|CODE)\] | ^\[(?-i:DONE|END)\] | \\end\{{code\}}
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class CodeBlock:
    """`language` is "python", another name, or "" if no fence said. `closed`: a fence follows."""

    text: str
    language: str
    closed: bool


def blocks(text: str, masked: str) -> Iterator[CodeBlock]:
    start, language = 0, ""
    for fence in _FENCE.finditer(masked):
        yield CodeBlock(text[start : fence.start()].removeprefix("\n"), language, closed=True)
        start, language = fence.end(), "python" if fence["python"] else fence["other"] or ""
    yield CodeBlock(text[start:].removeprefix("\n"), language, closed=False)
