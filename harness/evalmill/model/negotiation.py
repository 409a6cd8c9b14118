"""Finding out, before a sweep starts, which request a server takes and who answers it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from evalmill.errors import ContextOverflow, InputError
from evalmill.model.dialects import DIALECTS
from evalmill.model.faults import (
    FieldsRefused,
    QuotaSpent,
    RequestRefused,
    TransportFault,
    backoff_seconds,
)
from evalmill.model.listing import Listing, is_same_model
from evalmill.model.prompts import OWN_FIELDS
from evalmill.model.requests import LIMIT_FIELDS, chosen_fields, first_terms, request_fields
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, Terms
from evalmill.wording import did_you_mean, quote

T = TypeVar("T")

TRIAL_PROMPT = "Reply with the word OK."
# A refusal comes at once. A server that takes longer is writing.
_TRIAL_SECONDS = 15.0
_RETRIES = 3
_MODELS_SHOWN = 10
_WITHOUT = {
    "temperature": "samples at its own temperature",
    "top_p": "uses its own top_p",
    "seed": "cannot repeat a sample",
    "stop": "writes on past the stop strings, where evalmill then cuts the reply",
    "system": "gets no system message",
}


@dataclass(frozen=True)
class Agreement:
    """`doubt` says why the server could not be tried, if it could not."""

    terms: Terms
    doubt: str = ""


async def look_up(server: ModelServer) -> Listing:
    """An empty one if the server has no list for us. Raises only if it cannot be reached."""
    try:
        return await _patiently(server.models, ("rate_limited", "server_error"))
    except TransportFault as fault:
        if fault.cause in ("connection", "timeout"):
            raise
    except (RequestRefused, ContextOverflow):
        pass
    return Listing(dialect=server.dialect)


def not_served(name: str, listing: Listing, url: str) -> InputError:
    served = [model.name for model in listing.models]
    names = ", ".join(map(quote, served[:_MODELS_SHOWN])) or "no model"
    if len(served) > _MODELS_SHOWN:
        names += f" and {len(served) - _MODELS_SHOWN:,} more"
    aliases = [model.name for model in listing.models if model.root == name]
    guess = f" It calls that one {quote(aliases[0])}." if aliases else did_you_mean(name, served)
    return InputError(
        f"the model server at {url} does not serve {quote(name)}. It serves {names}.{guess} "
        "Correct the model's name or url."
    )


async def agree(
    server: ModelServer, settings: ModelSettings, listing: Listing, *, always_try: bool = False
) -> Agreement:
    """A server that people run themselves is not tried: its dialect says all."""
    name, dialect = settings.name, listing.dialect
    if listing.whole and listing.find(name) is None:
        raise not_served(name, listing, server.url)
    terms = replace(first_terms(dialect, settings), listed=listing.whole)
    if listing.whole and dialect.name != "generic" and not always_try:
        return Agreement(replace(terms, names=listing.names_of(name)))
    try:
        terms, writer = await _accepted(server, settings, terms)
        return Agreement(await _with_names(server, settings, terms, listing, writer))
    except (QuotaSpent, ContextOverflow) as error:
        return Agreement(terms, str(error))
    except FieldsRefused as refusal:
        if refusal.fields:
            raise
        return Agreement(terms, str(refusal))
    except RequestRefused as refusal:
        if refusal.model_missing and listing.models and listing.find(name) is None:
            raise not_served(name, listing, server.url) from None
        raise
    except TransportFault as fault:
        if not listing.models and fault.cause in ("connection", "bad_reply", "server_error"):
            raise
        return Agreement(terms, str(fault))


def adapted(settings: ModelSettings, terms: Terms, refusal: FieldsRefused) -> Terms | None:
    """The terms without what the refusal names, or None if only the user may change that."""
    if not set(refusal.fields).isdisjoint(LIMIT_FIELDS) and (other := _renamed(settings, terms)):
        return other
    named = (name for name in _spare(settings, terms) if name in refusal.fields)
    return next((_without(terms, name) for name in named), None)


def notes_on(settings: ModelSettings, terms: Terms) -> Iterator[str]:
    """What a reader of the results would otherwise assume wrongly."""
    name, dialect = quote(settings.name), DIALECTS[terms.dialect]
    for field in terms.left_out:
        if field in _WITHOUT:
            yield f"The server of {name} refuses {field}, so the model {_WITHOUT[field]}."
    sent = request_fields(settings, terms, "", 0)
    for field in sorted(chosen_fields(settings) & sent.keys()):
        bound, words = dialect.misreads.get(field, (math.inf, ""))
        if field in dialect.ignores:
            yield f"The sweep sets {field} for {name}, and {dialect.name} ignores it."
        elif isinstance(sent[field], int | float) and sent[field] > bound:
            yield f"The sweep sets {field} for {name}, and {dialect.name} {words}."
    yield from (each for api, each in dialect.cautions if api in ("", settings.api))
    if terms.answers_as and not is_same_model(terms.answers_as, settings.name):
        yield f"The server answers for {name} as {quote(terms.answers_as)}, taken to be an alias."


def _spare(settings: ModelSettings, terms: Terms) -> list[str]:
    """What is sent though the user did not ask for it, the least missed first."""
    sent = {*request_fields(settings, terms, TRIAL_PROMPT, 0), "system"} - {*terms.left_out}
    if settings.api == "completions" or settings.system == "":
        sent.discard("system")
    # The client cuts at stop strings itself.
    kept = chosen_fields(settings) - {"stop"} | {*LIMIT_FIELDS}
    return [name for name in (*OWN_FIELDS, "system") if name in sent - kept]


def _renamed(settings: ModelSettings, terms: Terms) -> Terms | None:
    """With the limit under its other name, unless that was tried."""
    first = first_terms(DIALECTS[terms.dialect], settings).limit_field
    if terms.limit_field != first or settings.api != "chat":
        return None
    return replace(terms, limit_field=LIMIT_FIELDS[first == LIMIT_FIELDS[0]])


def _without(terms: Terms, name: str) -> Terms:
    return replace(terms, left_out=(*terms.left_out, name))


async def _accepted(
    server: ModelServer, settings: ModelSettings, terms: Terms
) -> tuple[Terms, str]:
    guessed: list[str] = []
    first: FieldsRefused | None = None
    while True:
        try:
            writer = await _try(server, settings, terms)
            break
        except FieldsRefused as refusal:
            changed, sure = adapted(settings, terms, refusal), len(set(refusal.fields)) == 1
            if not refusal.fields:
                first = first or refusal
                left_out = (*terms.left_out, *(spare := _spare(settings, terms)))
                changed = replace(terms, left_out=left_out) if spare else _renamed(settings, terms)
            if changed is None:
                raise (refusal if refusal.fields else first or refusal) from None
            guessed += () if sure else changed.left_out[len(terms.left_out) :]
            terms = changed
    # Where the server did not say just what it minded, each is put back in turn.
    for name in reversed(guessed):
        fuller = replace(terms, left_out=tuple(each for each in terms.left_out if each != name))
        try:
            await _try(server, settings, fuller)
        except FieldsRefused:
            continue
        terms = fuller
    return terms, writer


async def _try(server: ModelServer, settings: ModelSettings, terms: Terms) -> str:
    async def once() -> str:
        try:
            async with asyncio.timeout(_TRIAL_SECONDS):
                return await server.try_out(settings, TRIAL_PROMPT, terms)
        except TimeoutError:
            return ""

    return await _patiently(once, ("rate_limited", "server_error", "connection", "bad_reply"))


async def _with_names(
    server: ModelServer, settings: ModelSettings, terms: Terms, listing: Listing, writer: str
) -> Terms:
    """A gateway or a deployment answers under a name of its own, and always the same."""
    names = listing.names_of(settings.name)
    if not writer:
        return terms
    if not any(is_same_model(writer, name) for name in (settings.name, *names)):
        if {await _try(server, settings, terms) for _ in range(2)} != {writer}:
            return replace(terms, names=names)
        if listing.find(writer) and terms.dialect != "azure" and terms.listed:
            raise InputError(
                f"The model server at {server.url} was asked for {quote(settings.name)}, and "
                f"{quote(writer)} answered, which it lists as another model. If that is the one "
                "that you mean, make it the model's `name`."
            )
    answers_as = "" if writer in (settings.name, *names) else writer
    return replace(terms, names=(*names, writer), answers_as=answers_as)


async def _patiently(ask: Callable[[], Awaitable[T]], causes: tuple[str, ...]) -> T:
    for retry in range(1, _RETRIES + 1):
        try:
            return await ask()
        except TransportFault as fault:
            if fault.cause not in causes:
                raise
            wish = fault.retry_after and min(fault.retry_after, _TRIAL_SECONDS / _RETRIES)
        await asyncio.sleep(backoff_seconds(retry, wish, base=0.2, cap=1.0))
    return await ask()
