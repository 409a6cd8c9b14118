"""How servers of the OpenAI-compatible API differ, and telling which one is there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from yarl import URL

from evalmill.errors import InputError
from evalmill.wording import quote


@dataclass(frozen=True)
class Dialect:
    """One kind of server. A route is a path beside the API, and the key to read there."""

    name: str
    hosts: tuple[str, ...] = ()
    # A key on its models' cards, and the value, or None for any.
    mark: tuple[str, str | None] = ("", None)
    # It lists only some of its models, and they may think in silence.
    hosted: bool = False
    root: str = "/v1"
    key_header: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    # Sent where the server would otherwise choose values of its own.
    neutral: Mapping[str, Any] = field(default_factory=dict)
    limit_field: str = "max_tokens"
    renames: Mapping[str, str] = field(default_factory=dict)
    refuses: tuple[str, ...] = ()
    # Values that it has by default, and refuses or misreads if they are sent.
    unsendable: Mapping[str, float] = field(default_factory=dict)
    ignores: tuple[str, ...] = ()
    # What it makes of a field's values above a bound.
    misreads: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    # Each for one API, or with "" for both.
    cautions: tuple[tuple[str, str], ...] = ()
    weights_route: tuple[str, str] | None = None
    # For a server that cuts a long prompt without a word.
    context_route: tuple[str, str] | None = None


_OPEN = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0, "frequency_penalty": 0.0}
NEUTRAL_SAMPLING = _OPEN | {"presence_penalty": 0.0}
# It may be TGI behind a gateway, which makes a repetition penalty of 2 of a presence penalty of 0.
UNKNOWN = Dialect("generic", neutral=_OPEN)
_TABLE = (
    Dialect("vllm", mark=("owned_by", "vllm"), neutral=NEUTRAL_SAMPLING),
    Dialect(
        "sglang",
        mark=("owned_by", "sglang"),
        neutral=NEUTRAL_SAMPLING,
        weights_route=("model_info", "model_path"),
    ),
    Dialect(
        "tgi",
        ignores=("top_k", "min_p"),
        misreads={
            "presence_penalty": (-math.inf, "adds 2 and takes that as the repetition penalty"),
            "repetition_penalty": (-math.inf, "applies it only to completions"),
        },
        unsendable={"top_p": 1.0, "presence_penalty": 0.0},
        weights_route=("info", "model_sha"),
    ),
    Dialect(
        "ollama",
        hosts=("ollama.com",),
        mark=("owned_by", "library"),
        neutral={"frequency_penalty": 0.0, "presence_penalty": 0.0},
        ignores=("top_k", "min_p", "repetition_penalty", "repeat_penalty"),
        weights_route=("api/tags", "digest"),
        context_route=("api/ps", "context_length"),
        cautions=(
            ("", "Ollama takes top_k, min_p and the repetition penalty from its Modelfile."),
            ("completions", "Ollama wraps a completion in the chat template, if there is one."),
        ),
    ),
    Dialect(
        "llama.cpp",
        mark=("owned_by", "llamacpp"),
        neutral=NEUTRAL_SAMPLING,
        renames={"repetition_penalty": "repeat_penalty"},
        weights_route=("props", "model_path"),
    ),
    Dialect(
        "openai",
        hosts=("api.openai.com",),
        mark=("owned_by", "openai-internal"),
        hosted=True,
        limit_field="max_completion_tokens",
    ),
    Dialect(
        "azure",
        hosts=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        mark=("lifecycle_status", None),
        hosted=True,
        root="/openai/v1",
        key_header="api-key",
        limit_field="max_completion_tokens",
    ),
    Dialect(
        "anthropic",
        hosts=("api.anthropic.com",),
        mark=("type", "model"),
        hosted=True,
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
        refuses=("top_p",),
        ignores=(*NEUTRAL_SAMPLING, "reasoning_effort"),
        cautions=(("", "Anthropic ignores the seed, so a sample cannot be repeated."),),
        misreads={"temperature": (1, "lowers it to 1")},
    ),
    Dialect(
        "gemini",
        hosts=("generativelanguage.googleapis.com",),
        mark=("owned_by", "google"),
        hosted=True,
        root="/v1beta/openai",
        refuses=("seed",),
        cautions=(("", "Gemini applies a top_k of its own."),),
    ),
    Dialect(
        "together",
        hosts=("api.together.xyz", "api.together.ai"),
        mark=("organization", None),
        hosted=True,
        neutral={"min_p": 0.0, "repetition_penalty": 1.0},
    ),
    Dialect(
        "openrouter",
        hosts=("openrouter.ai",),
        mark=("canonical_slug", None),
        hosted=True,
        root="/api/v1",
        # For a small context it would cut the middle out of a long prompt.
        neutral={"plugins": [{"id": "context-compression", "enabled": False}]},
    ),
)
DIALECTS = {dialect.name: dialect for dialect in (*_TABLE, UNKNOWN)}
AZURE_DEPLOYMENT = "/openai/deployments/"


def dialect_named(name: str) -> Dialect:
    for known, dialect in DIALECTS.items():
        if name.lower().replace(".", "") == known.replace(".", ""):
            return dialect
    raise InputError(f"{quote(name)} is no dialect. They are {', '.join(DIALECTS)}.")


def dialect_at(url: URL) -> Dialect:
    """As far as the address tells."""
    if AZURE_DEPLOYMENT in url.path or "api-version" in url.query:
        return DIALECTS["azure"]
    host = f".{url.host}"
    return next((d for d in _TABLE if any(host.endswith(f".{h}") for h in d.hosts)), UNKNOWN)


def dialect_of(cards: Sequence[Mapping[str, Any]]) -> Dialect:
    """A gateway's list has the marks of several, and is none of them."""
    found = {dialect.name for card in cards for dialect in _TABLE if _bears(card, dialect)}
    return DIALECTS[found.pop()] if len(found) == 1 else UNKNOWN


def _bears(card: Mapping[str, Any], dialect: Dialect) -> bool:
    if dialect.name == "tgi":
        return bool(card.get("owned_by") == card["id"])
    if dialect.name == "ollama" and card["id"].startswith("hf.co/"):
        return True
    if dialect.name == "ollama" and card["id"].startswith(f"{card.get('owned_by')}/"):
        return bool(":" in card["id"])
    if dialect.name == "gemini" and not card["id"].startswith("models/"):
        return False
    key, value = dialect.mark
    return key in card and value in (None, card[key])
