"""A reply as it may be quoted in another prompt: without any of its thinking."""

import re
from bisect import bisect
from functools import cache
from itertools import pairwise

from evalmill.languages import PYTHON, known_name
from evalmill.languages.markers import ORDINARY, Mark, marks
from evalmill.languages.python.literals import mask
from evalmill.languages.reasoning import is_doubtful, without_reasoning
from evalmill.languages.thinking import after_thinking

_FENCE_LINE = re.compile(r"^[ \t]*+```++([^\n]*+)", re.MULTILINE)


def quotable(reply: str) -> str:
    """A reply with no thinking comes back as it is, whatever sort of text it holds."""
    text = after_thinking(reply)
    if not (found := list(marks(text))):
        return text
    last_closers = {mark.pair: mark.start for mark in found if not mark.opens}
    first_word = len(text) - len(text.lstrip())
    lead = found[0]
    end = next((m.end for m in found if m.pair == lead.pair and not m.opens), len(text))
    # Prose after the tags may be about an answer inside them, and a function is not.
    leads_to_more = lead.opens and lead.start == first_word and _has_function(text[end:])
    edges = _edges_of_other_code(text)

    def is_text(mark: Mark) -> bool:
        # The mask knows only Python's comments, and no type such as `Vec<Think>`.
        if bisect(edges, mark.start) % 2 and text[mark.start - 1] != "\n":
            return True
        closed = last_closers.get(mark.pair, -1) >= mark.start
        if mark.pair in ORDINARY:
            # Past the reply's opening, or around all of it, these are part of an answer.
            return not (leads_to_more and mark.end <= end) and (closed or mark.start > first_word)
        return not closed and is_doubtful(text, mark)

    return without_reasoning(text, mask(text, fences_end_strings=True), is_text)


def _has_function(text: str) -> bool:
    openings = (line for line in text.splitlines() if line.rstrip().endswith("{"))
    return "def " in text or any(")" in line and "=" not in line for line in openings)


def _edges_of_other_code(text: str) -> list[int]:
    """Where each closed block of a language other than Python starts, and where it ends."""
    is_other = cache(lambda label: known_name(label) not in (None, PYTHON))
    return [
        edge
        for opening, closing in pairwise(_FENCE_LINE.finditer(text))
        if not closing[1].strip() and is_other(opening[1])
        for edge in (opening.end(), closing.start())
    ]


def fence_for(code: str) -> str:
    """One that nothing in the code can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])


def fenced(code: str, language: str) -> str:
    fence = fence_for(code)
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"
