"""The body of a request, on the terms that were agreed with its server."""

from dataclasses import replace
from typing import Any

from evalmill.model.bodies import encodable
from evalmill.model.chat import Chat
from evalmill.model.dialects import DIALECTS, Dialect
from evalmill.model.prompts import DEFAULT_SYSTEM, OWN_FIELDS, RESERVED_FIELDS, stop_strings
from evalmill.settings import ModelSettings, Terms

SERVER_STOP_LIMIT = 4
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")


def chosen_fields(settings: ModelSettings) -> set[str]:
    """Those that the user gave a value."""
    return settings.model_fields_set | settings.extra_body.keys()


def first_terms(dialect: Dialect, settings: ModelSettings) -> Terms:
    """What the dialect's table says, before the server was tried."""
    left_out = tuple(name for name in dialect.refuses if name not in chosen_fields(settings))
    terms = Terms(dialect.name, left_out)
    return replace(terms, limit_field=dialect.limit_field) if settings.api == "chat" else terms


def request_fields(settings: ModelSettings, terms: Terms, prompt: str, seed: int) -> dict[str, Any]:
    """All that a request holds besides the model's name and the prompt."""
    dialect = DIALECTS[terms.dialect]
    fields: dict[str, Any] = {
        **dialect.neutral,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        terms.limit_field: settings.max_tokens,
        "seed": seed,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if stop := stop_strings(settings, prompt)[:SERVER_STOP_LIMIT]:
        fields["stop"] = list(stop)
    unsent = {*terms.left_out, *settings.omit}
    for name, value in settings.extra_body.items():
        if value is False and name in OWN_FIELDS:
            unsent.add(name)
        elif name not in RESERVED_FIELDS:
            fields[name] = value
    if "stream" in unsent:
        unsent.add("stream_options")
    if not unsent.isdisjoint(LIMIT_FIELDS):
        unsent.update(LIMIT_FIELDS)
    unsent.update(name for name, value in dialect.unsendable.items() if fields.get(name) == value)
    return {dialect.renames.get(k, k): value for k, value in fields.items() if k not in unsent}


def request_body(settings: ModelSettings, terms: Terms, prompt: str, seed: int) -> dict[str, Any]:
    body = {"model": settings.name, **request_fields(settings, terms, prompt, seed)}
    if settings.api == "completions":
        return body | {"prompt": encodable(prompt)}
    system = DEFAULT_SYSTEM if settings.system is None else settings.system
    messages = [{"role": "user", "content": encodable(prompt)}]
    if isinstance(prompt, Chat):
        messages = [each | {"content": encodable(each["content"])} for each in prompt.messages]
    if messages[0]["role"] == "system":
        system = messages.pop(0)["content"]
    if system and "system" not in (*terms.left_out, *settings.omit):
        messages.insert(0, {"role": "system", "content": encodable(system)})
    return body | {"messages": messages}
