"""Hiding strings and comments, so that a fence or a tag inside one is not taken for markup."""

import re
from itertools import pairwise

from evalmill.languages.markers import SPECIAL_TOKEN, marks

# Every branch also matches when left open, so no text is ever scanned twice. No group here or in
# the other patterns is possessive: Python before 3.11.5 matches those wrongly.
_LITERAL = re.compile(
    r"""
      (?P<long> \"\"\" (?: [^"\\]++ | \\.? | "(?!"") )* (?P<a>\"\"\")?
              | '''    (?: [^'\\]++ | \\.? | '(?!'') )* (?P<b>''')? )
    | " (?: [^"\\\n]++ | \\.? )* (?P<c>")?
    # After most letters, a quote is an apostrophe.
    | (?: (?<!\w) | (?<=\b[rbfuRBFU]) | (?<=\b[rbfRBF]{2}) ) ' (?: [^'\\\n]++ | \\.? )* (?P<d>')?
    # A comment ends at a token or a fence that is stuck to it.
    | (?P<comment> \# (?: [^\n<`]++ | (?<=\s)[<`](?!``py) | `(?!``)
                        | (?!TOKEN) <(?![|｜/]) )* )
    """.replace("TOKEN", SPECIAL_TOKEN),
    re.VERBOSE | re.DOTALL,
)
_FENCE_LINE = re.compile(r"^[ \t]*+(?:```|~~~)", re.MULTILINE)


def mask(text: str, *, fences_end_strings: bool = False) -> str:
    """Text of the same length, in which strings are runs of `"` and comments runs of `#`.

    The line ends inside a string are hidden too. `fences_end_strings` is for a reply in which a
    docstring was left open, and so would swallow all that follows.
    """
    if not fences_end_strings:
        return _LITERAL.sub(_hidden, text)
    fences = (fence.start() for fence in _FENCE_LINE.finditer(text))
    closers = (mark.start for mark in marks(text) if not mark.opens)
    cuts = sorted({0, *fences, *closers, len(text)})
    return "".join(mask(text[start:end]) for start, end in pairwise(cuts))


def _hidden(match: re.Match[str]) -> str:
    if match["comment"]:
        return "#" * len(match[0])
    closed = match["a"] or match["b"] or match["c"] or match["d"]
    return '"' * len(match[0]) if closed else match[0]
