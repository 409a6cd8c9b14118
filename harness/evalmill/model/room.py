"""Asking again with the room that is left, where a prompt and `max_tokens` overflow together."""

import re

from evalmill.errors import ContextOverflow
from evalmill.settings import ModelSettings

_LEAST_ROOM = 16
# A guess stops here: a reply with less than this share of its limit is not worth its tokens.
_LEAST_SHARE = 1 / 32
_STEP = 3 / 4


def _number(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("N", r"(\d{1,10})"), re.IGNORECASE)


_CONTEXT = _number(
    r"context length (?:is|of) (?:only )?N|(?:context|allowed) (?:length|size) \(N",
    r"must (?:be <=|not exceed) N|\d > N|maximum model length of N|tokens allowed \(N",
)
_PROMPT = _number(
    r"N (?:in (?:the|your) (?:messages|prompt)|of text input|`inputs` tokens|input tokens)",
    r"N tokens from the input|messages resulted in N|(?:input|request) (?:length )?\(N tokens",
    r"limit: N \+|prompt is too long: N|prompt \(length N|input token count \(N",
)


class NoRoom(ContextOverflow):
    """An overflow, with the tokens that the context has left after the prompt, if it was told."""

    def __init__(self, message: str, room: int | None = None) -> None:
        super().__init__(message)
        self.room = room

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.room)


def room_in(words: str) -> int | None:
    found = [pattern.search(words) for pattern in (_CONTEXT, _PROMPT)]
    if not (found[0] and found[1]):
        return None
    context, prompt = (int(next(filter(None, each.groups()))) for each in found if each)
    # vLLM stops counting once it knows that the prompt is too long.
    return None if "at least" in words and prompt < context else context - prompt


def with_less_room(
    settings: ModelSettings, overflow: ContextOverflow, wanted: int
) -> ModelSettings | None:
    """The settings to try next, or None if there is no room. `wanted` is the user's limit."""
    room, least = overflow.room if isinstance(overflow, NoRoom) else None, _LEAST_ROOM
    if room is not None and room < settings.max_tokens == wanted:
        # Some servers want the sum below the context, not equal to it.
        room -= 1
    elif room is None or room >= least:
        room = min(int(settings.max_tokens * _STEP), room or wanted)
        least = max(least, int(wanted * _LEAST_SHARE))
    return settings.model_copy(update={"max_tokens": room}) if room >= least else None
