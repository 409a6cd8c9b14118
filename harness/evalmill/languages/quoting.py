"""A reply as it may be quoted in another prompt: without any of its thinking."""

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

    def is_text(mark: Mark) -> bool:
        closed = last_closers.get(mark.pair, -1) >= mark.start
        if mark.pair in ORDINARY:
            # Past the reply's opening, or closed and not set apart, these are part of an answer.
            return closed or mark.start > first_word
        return not closed and is_doubtful(text, mark)

    return without_reasoning(text, mask(text, fences_end_strings=True), is_text)
