"""Trial requests, until one is taken."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from evalmill.errors import EvalmillError
from evalmill.model.adapting import adapted, spare_fields, with_limit_renamed, without
from evalmill.model.faults import FieldsRefused, TransportFault, backoff_seconds
from evalmill.model.replies import Gathered
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, Terms

T = TypeVar("T")

TRIAL_PROMPT = "Reply with the word OK."
# A refusal comes at once. A server that takes longer is writing.
_TRIAL_SECONDS = 15.0
_RETRIES = 3
_PASSING = ("rate_limited", "server_error", "connection", "bad_reply")


async def accepted(server: ModelServer, settings: ModelSettings, terms: Terms) -> tuple[Terms, str]:
    """The terms that the server takes, and the name of the model that answered."""
    try:
        terms, begun = await _pared(server, settings, terms)
    except TransportFault as fault:
        # Not a 500, which may pass, and would cost a whole sweep its streaming.
        if not (fault.status == 501 or "stream" in str(fault).lower()):
            raise
        terms, begun = await _pared(server, settings, without(terms, "stream"))
    if terms.dialect == "generic" and begun.streamed and not begun.counted:
        whole = without(terms, "stream")
        if await _counts(server, settings, terms) is False and await _counts(
            server, settings, whole
        ):
            terms = whole
    return terms, begun.model


async def _pared(
    server: ModelServer, settings: ModelSettings, terms: Terms
) -> tuple[Terms, Gathered]:
    guessed: list[str] = []
    first: FieldsRefused | None = None
    while True:
        try:
            begun = await try_once(server, settings, terms)
            break
        except FieldsRefused as refusal:
            changed, sure = adapted(settings, terms, refusal), len(set(refusal.fields)) == 1
            if not refusal.fields:
                first = first or refusal
                spare = spare_fields(settings, terms)
                changed = without(terms, *spare) if spare else with_limit_renamed(settings, terms)
            if changed is None:
                raise (refusal if refusal.fields else first or refusal) from None
            guessed += () if sure else changed.left_out[len(terms.left_out) :]
            terms = changed
    # Where the server did not say just what it minded, each is put back in turn.
    for name in reversed(guessed):
        fuller = replace(terms, left_out=tuple(each for each in terms.left_out if each != name))
        try:
            await try_once(server, settings, fuller)
        except FieldsRefused:
            continue
        terms = fuller
    return terms, begun


async def _counts(server: ModelServer, settings: ModelSettings, terms: Terms) -> bool | None:
    """Whether a whole reply comes with its tokens. None if there was none."""
    with suppress(EvalmillError):
        short = settings.model_copy(update={"max_tokens": 1})
        reply = await try_once(server, short, terms, whole=True)
        return reply.counted if reply.begun else None
    return None


async def try_once(
    server: ModelServer, settings: ModelSettings, terms: Terms, *, whole: bool = False
) -> Gathered:
    async def once() -> Gathered:
        try:
            async with asyncio.timeout(_TRIAL_SECONDS):
                return await server.gather(settings, terms, TRIAL_PROMPT, 0, whole=whole)
        except TimeoutError:
            return Gathered(settings.api)

    return await patiently(once, _PASSING)


async def patiently(ask: Callable[[], Awaitable[T]], causes: tuple[str, ...]) -> T:
    for retry in range(1, _RETRIES + 1):
        try:
            return await ask()
        except TransportFault as fault:
            if fault.cause not in causes:
                raise
            wish = fault.retry_after and min(fault.retry_after, _TRIAL_SECONDS / _RETRIES)
        await asyncio.sleep(backoff_seconds(retry, wish, base=0.2, cap=1.0))
    return await ask()
