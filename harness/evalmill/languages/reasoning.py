"""A reply without its reasoning, wherever in the reply that stands."""

from collections.abc import Callable

from evalmill.languages.markers import ORDINARY, Mark, marks


def answer_part(text: str, masked: str, has_answer: Callable[[str], object]) -> str:
    """The text without reasoning. If that has no answer, doubtful markers count as text."""
    if has_answer(kept := without_reasoning(text, masked)):
        return kept
    more = without_reasoning(text, masked, lambda mark: is_doubtful(text, mark))
    return more if has_answer(more) else kept


def is_doubtful(text: str, mark: Mark) -> bool:
    """A prompt may ask for its answer in ordinary tags, and prose may mention any opener."""
    before = text[max(mark.start - 2, 0) : mark.start]
    return mark.pair in ORDINARY or (mark.opens and before[1:] == " " and not before.isspace())


def without_reasoning(
    text: str, masked: str, is_text: Callable[[Mark], bool] = lambda mark: False
) -> str:
    """A draft in the reasoning is never the answer: a server that parses reasoning hides it too.

    `masked` is the text with its strings and comments hidden, since a marker inside one is none.
    Reasoning is not code, so the mask does not count there.
    """
    kept: list[str] = []
    start: int | None = 0
    opened = mentioned = False
    for mark in marks(text):
        if is_text(mark):
            continue
        if start is not None and _is_hidden(text, masked, mark, mentioned):
            mentioned |= mark.opens
        elif mark.opens:
            if start is not None:
                kept.append(text[start : mark.start])
            start, opened = None, True
        elif start is None or not opened:
            # With no opening tag, the chat template put it in the prompt.
            start, opened = mark.end, True
    if start is not None:
        kept.append(text[start:])
    return "\n".join(kept)


def _is_hidden(text: str, masked: str, mark: Mark, opener_was_hidden: bool) -> bool:
    before = text[max(mark.start - 2, 0) : mark.start]
    if before.endswith("`") and before != "``":
        return True
    if masked[mark.start] == text[mark.start] and not masked.endswith("#", 0, mark.start):
        return False
    # Reasoning may end on a line that has a hash, and then the closer is stuck to its last word.
    in_comment = masked.endswith("#", 0, mark.start)
    return not in_comment or mark.opens or opener_was_hidden or before[-1].isspace()
