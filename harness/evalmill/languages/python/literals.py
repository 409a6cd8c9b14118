"""Hiding strings and comments, so that a fence or a tag inside one is not taken for markup."""

import re
from itertools import pairwise

from evalmill.languages.markers import SPECIAL_TOKEN, marks

# Every branch also matches when left open, so no text is ever scanned twice. No group here or in
# the other patterns is possessive: Python before 3.11.5 matches those wrongly.
# Each starts with a fixed character, which lets `re` skip all others ten times as fast.
_LITERAL = re.compile(
    r"""
      \"\"\" (?: [^"\\]++ | \\.? | "(?!"") )* (\"\"\")?
    | '''    (?: [^'\\]++ | \\.? | '(?!'') )* (''')?
    | " (?: [^"\\\n]++ | \\.? )* (")?
    # After most letters, a quote is an apostrophe.
    | ' (?: (?<!\w') | (?<=\b[rbfuRBFU]') | (?<=\b[rbfRBF]{2}') ) (?: [^'\\\n]++ | \\.? )* (')?
    # A comment ends at a token or a fence that is stuck to it.
    | \# (?: [^\n<`]++ | (?<=\s)[<`](?!``py) | `(?!``) | (?!TOKEN) <(?![|｜/]) )*
    """.replace("TOKEN", SPECIAL_TOKEN),
    re.VERBOSE | re.DOTALL,
)
_FENCE_LINE = re.compile(r"\n[ \t]*+(?:```|~~~)")


def mask(text: str, *, fences_end_strings: bool = False) -> str:
    """Text of the same length, in which strings are runs of `"` and comments runs of `#`.

    The line ends inside a string are hidden too. `fences_end_strings` is for a reply in which a
    docstring was left open, and so would swallow all that follows.
    """
    if not fences_end_strings:
        return _LITERAL.sub(_hidden, text)
    fences = (fence.start() + 1 for fence in _FENCE_LINE.finditer(text))
    closers = (mark.start for mark in marks(text) if not mark.opens)
    cuts = sorted({0, *fences, *closers, len(text)})
    return "".join(mask(text[start:end]) for start, end in pairwise(cuts))


def _hidden(match: re.Match[str]) -> str:
    literal = match[0]
    if literal[0] == "#":
        return "#" * len(literal)
    is_closed = match.lastindex is not None
    return '"' * len(literal) if is_closed else literal
