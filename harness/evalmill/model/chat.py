"""Several turns of a chat, as one prompt."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from evalmill.errors import InputError

# Text, or messages as the chat API has them: {"role": "user", "content": "..."}.
Prompt: TypeAlias = str | Sequence[Mapping[str, str]]

_ROLES = ("system", "user", "assistant")


class Chat(str):
    """A chat model is sent its `messages`. To any other agent it is their transcript."""

    messages: tuple[dict[str, str], ...]


def as_text(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    if not (isinstance(prompt, Sequence) and prompt and all(map(_is_message, prompt))):
        raise InputError(
            'A prompt is a str, or a list of messages such as {"role": "user", "content": "Hi"}, '
            f"whose roles are {', '.join(_ROLES)}. This is {prompt!r:.80}."
        )
    given: Sequence[Any] = prompt
    chat = Chat("\n\n".join(f"{each['role'].title()}:\n{each['content']}" for each in given))
    chat.messages = tuple({"role": each["role"], "content": each["content"]} for each in given)
    return chat


def extended(prompt: str, text: str) -> str:
    """With `text` at its end, which in a chat is the end of the last message."""
    if not isinstance(prompt, Chat):
        return prompt + text
    *earlier, last = prompt.messages
    return as_text([*earlier, last | {"content": last["content"] + text}])


def checked_temperature(temperature: float | None) -> float | None:
    if temperature is None:
        return None
    if not (isinstance(temperature, int | float) and 0 <= temperature < float("inf")):
        raise InputError(f"A temperature is a number, 0 or more, not {temperature!r:.80}.")
    return float(temperature)


def _is_message(message: object) -> bool:
    return (
        isinstance(message, Mapping)
        and message.get("role") in _ROLES
        and isinstance(message.get("content"), str)
    )
