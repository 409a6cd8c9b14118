"""The bodies of the OpenAI-compatible API: what we send, and what we make of a reply."""

import dataclasses
import json
import re
from dataclasses import dataclass
from typing import Any

from evalmill.model.prompts import DEFAULT_SYSTEM, RESERVED_FIELDS, stop_strings
from evalmill.reply import Reply
from evalmill.settings import ModelSettings

SERVER_STOP_LIMIT = 4
# The finish reasons that are the server's doing, not the model's.
ABORTED = ("abort", "error")

# Left unset, vLLM takes these from the model's generation_config.json and llama.cpp from its own
# defaults, and the sweep file would not say how its replies were sampled.
NEUTRAL_SAMPLING = {
    "top_k": -1,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class ServedModel:
    """A model that a server lists. `root` is what it loaded, where `name` may be an alias."""

    name: str
    max_model_len: int | None = None
    root: str | None = None
    engine: str | None = dataclasses.field(default=None, compare=False)


class MalformedReply(Exception):
    """A body that is not what the API promises."""


def request_body(settings: ModelSettings, prompt: str, seed: int) -> dict[str, Any]:
    body: dict[str, Any] = dict(NEUTRAL_SAMPLING)
    for field, value in settings.extra_body.items():
        if field in NEUTRAL_SAMPLING and value is False:
            del body[field]
        elif field not in RESERVED_FIELDS:
            body[field] = value
    body.update(
        model=settings.name,
        temperature=settings.temperature,
        top_p=settings.top_p,
        max_tokens=settings.max_tokens,
        seed=seed,
        n=1,
        stream=False,
    )
    if stop := stop_strings(settings, prompt)[:SERVER_STOP_LIMIT]:
        body["stop"] = list(stop)
    if settings.api == "completions":
        body["prompt"] = _encodable(prompt)
        return body
    system = DEFAULT_SYSTEM if settings.system is None else settings.system
    body["messages"] = [{"role": "system", "content": _encodable(system)}] if system else []
    body["messages"].append({"role": "user", "content": _encodable(prompt)})
    return body


def parse_json(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        raise MalformedReply("is not JSON") from None
    if not isinstance(value, dict):
        raise MalformedReply("is not a JSON object")
    return value


def read_reply(body: dict[str, Any], settings: ModelSettings, prompt: str) -> Reply:
    choices = body.get("choices")
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        raise MalformedReply("has no choices")
    finish_reason = _short_text(choices[0].get("finish_reason"))
    if finish_reason in ABORTED:
        return Reply("", finish_reason=finish_reason)

    text = _text_of(choices[0], settings.api)
    ends = [end for stop in stop_strings(settings, prompt) if (end := text.find(stop)) >= 0]
    if ends:
        # The server would have stopped here, so a token limit further on cut nothing that counts.
        text, finish_reason = text[: min(ends)], "stop"

    usage = body.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    asked, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    cost = None
    if settings.prices and asked is not None and written is not None:
        cost = (asked * settings.prices.prompt + written * settings.prices.completion) / 1e6
    return Reply(_encodable(text), asked, written, finish_reason, cost)


def read_models(body: dict[str, Any]) -> list[ServedModel]:
    cards = body.get("data")
    if not isinstance(cards, list):
        raise MalformedReply("has no list of models")
    models = []
    for card in cards:
        if not isinstance(card, dict) or (name := _short_text(card.get("id"))) is None:
            raise MalformedReply("has a model with no id")
        # vLLM says max_model_len, and llama.cpp meta.n_ctx.
        meta = card.get("meta")
        length = card.get("max_model_len") or (isinstance(meta, dict) and meta.get("n_ctx"))
        root, engine = _short_text(card.get("root")), _short_text(card.get("owned_by"))
        models.append(ServedModel(name, _count(length) or None, root, engine))
    return models


def _text_of(choice: dict[str, Any], api: str) -> str:
    if api == "completions":
        if "text" not in choice:
            raise MalformedReply("has no text")
        content = choice["text"]
    elif isinstance(choice.get("message"), dict):
        content = choice["message"].get("content")
    else:
        raise MalformedReply("has no message")
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        parts = [part.get("text") for part in content if part.get("type") == "text"]
    else:
        parts = [] if content is None else [content]
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) != len(parts):
        raise MalformedReply("has content that is not text")
    return "".join(texts)


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no tokenizer, file or database will take."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _short_text(value: object) -> str | None:
    return _encodable(value[:1000]) if isinstance(value, str) else None


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
