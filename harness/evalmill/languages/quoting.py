"""A reply as it may be quoted in another prompt: without any of its thinking."""

import re

from evalmill.languages.markers import ORDINARY, Mark, marks
from evalmill.languages.python.literals import mask
from evalmill.languages.reasoning import is_doubtful, without_reasoning
from evalmill.languages.thinking import after_thinking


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
    leads_to_more = lead.opens and lead.start == first_word and "def " in text[end:]

    def is_text(mark: Mark) -> bool:
        closed = last_closers.get(mark.pair, -1) >= mark.start
        if mark.pair in ORDINARY:
            # Past the reply's opening, or around all of it, these are part of an answer.
            return not (leads_to_more and mark.end <= end) and (closed or mark.start > first_word)
        return not closed and is_doubtful(text, mark)

    return without_reasoning(text, mask(text, fences_end_strings=True), is_text)


def fence_for(code: str) -> str:
    """One that nothing in the code can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])


def fenced(code: str) -> str:
    fence = fence_for(code)
    return f"{fence}python\n{code.rstrip()}\n{fence}"
