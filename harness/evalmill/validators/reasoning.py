"""Leaving out what a model thought before it answered."""

import re

_OPENS = re.compile(r"\s*<think(?:ing)?>")
_CLOSES = re.compile(r"</think(?:ing)?>")
_CLOSES_ALONE = re.compile(r"^</think(?:ing)?>[ \t\r]*$", re.MULTILINE)


def after_reasoning(reply: str) -> str:
    """A draft is never the answer. A chat template may have put the opening tag in the prompt."""
    reply = reply.removeprefix("\ufeff")
    opened = _OPENS.match(reply)
    if closed := (_CLOSES if opened else _CLOSES_ALONE).search(reply):
        return reply[closed.end() :]
    return "" if opened else reply
