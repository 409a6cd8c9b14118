"""Setting the thinking that opens a reply apart from its answer.

It runs on a worker's event loop, so the thinking is searched and never parsed. Where a text could
be read two ways it is left whole, for `languages.reasoning` to read with more care.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from evalmill.errors import InputError
from evalmill.languages.markers import (
    BARE_HARMONY,
    FRAME,
    KNOWN,
    ORDINARY,
    Mark,
    Pair,
    closer_on_its_own_line,
    marks,
)
from evalmill.reply import Reasoning, Reply, as_written, with_reasoning

_FENCE = "```"
_MOST_BLOCKS = 8
_MOST_MARKERS, _LONGEST_MARKER = 16, 200
_LEAD = re.compile(rf"[\s\ufeff]*+{FRAME}?", re.VERBOSE)
# Blank lines go with the thinking, and the answer's first line keeps its indentation.
_TRAIL = re.compile(rf"(?:\s*+{FRAME})? (?:\s*\n)?", re.VERBOSE)
_SPACED_CHANNEL = re.compile(r"analysis\s*+[^\W_]++(?! ?[=(])")
_FRAME = re.compile(FRAME, re.VERBOSE)


def set_apart(reply: Reply, opened: bool = False, markers: Sequence[tuple[str, str]] = ()) -> Reply:
    """The reply with only its answer as text. `opened`: the chat template began the thinking."""
    given = reply.reasoning
    if given and given.text:
        return reply
    end, closed = _end_of_thinking(reply.text, opened and given is None, _pairs(markers))
    if not end:
        return reply
    counted = given or Reasoning("")
    reasoning = replace(counted, text=reply.text[:end], inline=True, closed=closed)
    return with_reasoning(replace(reply, text=reply.text[end:]), reasoning)


def put_together(reply: Reply) -> Reply:
    """The reply as it was before `set_apart`."""
    thought = reply.reasoning
    if thought is None or not thought.inline:
        return reply
    # With no answer, the count is only that of the whole reply.
    servers = thought.tokens is not None and not thought.estimated and reply.text
    counted = Reasoning("", thought.tokens) if servers else None
    return replace(reply, text=as_written(reply), reasoning=counted)


def after_thinking(text: str) -> str:
    """What `set_apart` leaves. Every finder starts here, so a split never changes the code."""
    return text[_end_of_thinking(text, False, ())[0] :]


def thinking_text(reasoning: Reasoning, markers: Sequence[tuple[str, str]] = ()) -> str:
    """The thinking alone, without its markers."""
    if not reasoning.inline:
        return reasoning.text
    text, start = reasoning.text.removeprefix("\ufeff"), 0
    first_word = len(text) - len(text.lstrip())
    parts: list[str] = []
    for mark in marks(text, 0, _pairs(markers)):
        # Ordinary tags in the midst of it are the model's own words.
        leads = mark.start == first_word
        if mark.pair not in ORDINARY or leads or _TRAIL.fullmatch(text, mark.end):
            parts.append(text[start : mark.start])
            start = mark.end
    parts.append(text[start:])
    # Every frame has these two characters, which are a hundred times quicker to look for.
    bare = ((_FRAME.sub("", part) if "<|" in part else part).strip() for part in parts)
    return "\n".join(filter(None, bare))


def check_markers(markers: Sequence[tuple[str, str]]) -> None:
    """Raises `InputError` for markers that would cut answers, or could never be found."""
    if len(markers) > _MOST_MARKERS:
        raise InputError(f"`reasoning_markers` takes at most {_MOST_MARKERS} pairs.")
    pairs = KNOWN + _pairs(markers)
    for marker in (each for pair in markers for each in pair):
        if len(marker.strip()) < 3 or len(marker) > _LONGEST_MARKER:
            fault = f"must be 3 to {_LONGEST_MARKER} characters long, not counting white space"
        elif _FENCE in marker:
            fault = "holds a code fence, so it would cut answers"
        elif marker.strip().isidentifier() and marker not in BARE_HARMONY:
            fault = "is a plain word, so it would cut answers that use it"
        elif all(any(marker == pair[side] for pair in pairs) for side in (0, 1)):
            fault = "would both open and close the thinking"
        else:
            continue
        raise InputError(
            f"{marker!r:.80} in `reasoning_markers` {fault}. Give what the model writes before "
            'and after its thinking, as in [["<ponder>", "</ponder>"]].'
        )


def _pairs(markers: Sequence[tuple[str, str]]) -> tuple[Pair, ...]:
    return tuple((opener, closer) for opener, closer in markers)


def _end_of_thinking(text: str, opened: bool, more: tuple[Pair, ...]) -> tuple[int, bool]:
    """Where the answer starts, and whether the thinking was closed."""
    if not text or text.isspace():
        return 0, True
    start = 0
    for _ in range(_MOST_BLOCKS):
        block = _block(text, start, opened and not start, more)
        if block is None:
            return start, True
        start, closed = block
        if not closed:
            return block
    return 0, True


def _block(text: str, start: int, opened: bool, more: tuple[Pair, ...]) -> tuple[int, bool] | None:
    """The end of the one stretch of thinking at `start`, or None if it is not sure to be one."""
    found = marks(text, start, more)
    first = next(found, None)
    leads = bool(first and first.opens and _leads(text, start, first, more))
    if opened:
        closer = _closer_of_opened(chain([first] if first else [], found), leads)
    elif first and leads:
        closer = _closer(found, first.pair)
    elif first and not first.opens and _closes_alone(text, start, first):
        closer = first
    else:
        return None
    closer = closer or closer_on_its_own_line(text, start)
    doubtful = first and first.pair in ORDINARY and first.pair not in more and not opened
    if closer is None:
        return None if doubtful and text.find(_FENCE, start) >= 0 else (len(text), False)
    trail = _TRAIL.match(text, closer.end)
    end = trail.end() if trail else closer.end
    if doubtful and _may_hold_the_answer(text[start:end], text[end:]):
        return None
    # Without its thinking, an answer that closes it again would pass for thinking itself.
    again = next(marks(text, end), None)
    return None if again and not again.opens and closer.pair in KNOWN else (end, True)


def _leads(text: str, start: int, opener: Mark, more: tuple[Pair, ...]) -> bool:
    if _LEAD.fullmatch(text, start, opener.start):
        return True
    # No finder knows a sweep's own markers, so a few words before one are thinking too.
    return opener.pair in more and not re.search(
        r"```|\b(?:def|return) ", text[start : opener.start]
    )


def _closer(found: Iterator[Mark], own: Pair) -> Mark | None:
    """Models mix up their markers, so any closer will do but that of a pair opened inside."""
    inner = set()
    for mark in found:
        if mark.opens:
            inner.add(mark.pair)
        elif mark.pair == own or mark.pair not in inner:
            return mark
    return None


def _closer_of_opened(found: Iterator[Mark], repeats_opener: bool) -> Mark | None:
    """The template's marker is unknown, so an ordinary tag counts only if there is no other."""
    inner, ordinary = set(), None
    for mark in islice(found, repeats_opener, None):
        if mark.opens:
            inner.add(mark.pair)
        elif mark.pair not in ORDINARY:
            return mark
        elif ordinary is None and mark.pair not in inner:
            ordinary = mark
    return ordinary


def _closes_alone(text: str, start: int, closer: Mark) -> bool:
    """With no opener to vouch for it, a closer must be clear of anything like code."""
    if closer.pair == BARE_HARMONY:
        return bool(_SPACED_CHANNEL.match(text, start))
    line = text[max(text.rfind("\n", start, closer.start), start) : closer.start]
    in_code = "#" in line or line.count('"') % 2 or text.count(_FENCE, start, closer.start) % 2
    return not in_code


def _may_hold_the_answer(inside: str, rest: str) -> bool:
    if _FENCE in rest:
        return False
    return not rest.strip() or any(sign in inside and sign not in rest for sign in (_FENCE, "{"))
