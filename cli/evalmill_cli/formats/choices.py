"""A stored choice of a model server, read as a sweep reads one that it is sent."""

from typing import Any

from evalmill.model.bodies import MalformedReply
from evalmill.model.replies import Gathered
from evalmill.reply import Reply
from evalmill.settings import ModelSettings
from evalmill_cli.formats.answers import Failure

# With no stop strings or limit of ours, since the request's own are unknown.
_AS_SENT = ModelSettings(name="stored", api="chat", max_tokens=2**31)


def reply_of(choice: object, usage: object, api: str = "chat") -> Reply | Failure:
    gathered = Gathered(api)
    try:
        gathered.add_whole({"choices": [choice], "usage": usage})
    except MalformedReply as error:
        return Failure("bad_reply", f"The server's reply {error}.")
    if fault := gathered.fault():
        return Failure(fault[0], f"The server {fault[1]}.")
    return gathered.reply(_AS_SENT, "")


def chat_choice(text: str, reasoning: str, finish_reason: object) -> dict[str, Any]:
    return {"message": {"content": text, "reasoning": reasoning}, "finish_reason": finish_reason}


def chat_usage(asked: object, written: object, reasoning: object) -> dict[str, Any]:
    return {"prompt_tokens": asked, "completion_tokens": written, "reasoning_tokens": reasoning}


def objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def texts(parts: object, key: str) -> list[str]:
    return [text for part in objects(parts) if isinstance(text := part.get(key), str) and text]
