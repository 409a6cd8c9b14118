"""A reply's columns, which attempts and other calls have alike."""

from collections.abc import Sequence
from typing import Any

from evalmill.reply import Reasoning, Reply
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.packing import pack, unpack


def figures_row(reply: Reply) -> tuple[object, ...]:
    counts = (reply.prompt_tokens, reply.completion_tokens, reply.cost)
    return (*counts, reply.finish_reason, reply.transport_retries)


def details_row(reply: Reply) -> tuple[object, ...]:
    if (thought := reply.reasoning) is None:
        return (storable(reply.stopped_by), None, None, None, None, None)
    facts = (thought.tokens, thought.estimated, thought.inline, thought.closed)
    return (storable(reply.stopped_by), *facts, pack(storable(thought.text)))


def reply_from(text: str, figures: Sequence[Any], details: Sequence[Any]) -> Reply:
    asked, written, cost, finish_reason, retries = figures
    stopped_by, tokens, estimated, inline, closed, thinking = details
    thought = None
    if inline is not None:
        thought = Reasoning(thinking or "", tokens, bool(estimated), bool(inline), bool(closed))
    return Reply(text, asked, written, finish_reason, cost, retries, 0.0, thought, stopped_by or "")


def unpacked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """A row that starts with its problem and sample, with its long texts as text."""
    if bytes not in map(type, row):
        return row
    return tuple(unpack(value, *row[:2]) for value in row)
