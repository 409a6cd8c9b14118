"""Setting a reply's inline thinking apart from its answer."""

from collections.abc import Sequence
from dataclasses import replace

from evalmill.reply import Reasoning, Reply, with_reasoning


def set_apart(reply: Reply, opened: bool = False, markers: Sequence[tuple[str, str]] = ()) -> Reply:
    """The reply with only its answer as text. `opened`: the chat template began the thinking."""
    if reply.reasoning is not None or not (opened or reply.text.startswith("<think>")):
        return reply
    thought, closer, answer = reply.text.partition("</think>")
    reasoning = Reasoning(thought + closer, inline=True, closed=bool(closer))
    return with_reasoning(replace(reply, text=answer), reasoning)
