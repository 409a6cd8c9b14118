"""A model behind an OpenAI-compatible API, as an agent for the library."""

import asyncio
import logging
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Protocol

from pydantic import JsonValue, ValidationError

from evalmill.errors import ContextOverflow, InputError
from evalmill.model.faults import FieldsRefused, TransportFault, backoff_seconds
from evalmill.model.prompts import check_model_settings
from evalmill.model.room import with_less_room
from evalmill.reply import Reply
from evalmill.settings import ModelSettings, at_temperature

log = logging.getLogger(__name__)


class _Default:
    """A value that the caller did not choose, told from an equal one that they did."""


class _Float(float, _Default): ...


class _Int(int, _Default): ...


_TEMPERATURE, _TOP_P, _TIMEOUT = _Float(0.2), _Float(0.95), _Int(600)


class _Seeded(Protocol):
    @property
    def seed(self) -> int: ...


class ModelAgent:
    """An agent that sends each prompt as it is, with the attempt's seed, and retries faults.

    `prices` are dollars for a million prompt and completion tokens. A `timeout` that is given is
    for a whole request; otherwise only silence times out.
    """

    def __init__(
        self,
        name: str,
        url: str = "http://localhost:8000/v1",
        *,
        api_key: str | None = None,
        api: Literal["chat", "completions"] = "chat",
        system: str | None = None,
        temperature: float = _TEMPERATURE,
        top_p: float = _TOP_P,
        max_tokens: int = 768,
        stop: Sequence[str] = (),
        extra_body: Mapping[str, JsonValue] | None = None,
        prices: tuple[float, float] | None = None,
        retries: int = 5,
        timeout: float = _TIMEOUT,
        dialect: str | None = None,
        omit: Sequence[str] = (),
    ) -> None:
        # Here, so that naming this class does not load aiohttp.
        from evalmill.model.requests import first_terms
        from evalmill.model.server import ModelServer

        if retries < 0 or not timeout > 0:
            raise InputError("ModelAgent needs `retries` of 0 or more, and a `timeout` above 0.")
        if prices is not None and not (isinstance(prices, tuple | list) and len(prices) == 2):
            raise InputError("ModelAgent's `prices` is a pair, as in prices=(0.1, 0.4).")
        given = {
            "name": name,
            "api": api,
            "system": system or "",
            "temperature": temperature,
            "top_p": top_p,
            "max_tokens": max_tokens,
            "stop": (stop,) if isinstance(stop, str) else stop,
            "extra_body": extra_body or {},
            "prices": prices and {"prompt": prices[0], "completion": prices[1]},
            "omit": (omit,) if isinstance(omit, str) else omit,
        }
        try:
            self._settings = ModelSettings.model_validate(
                {key: value for key, value in given.items() if not isinstance(value, _Default)}
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"ModelAgent's `{first['loc'][0]}`: {first['msg']}.") from None
        check_model_settings(self._settings)
        # A connection for each call: one agent serves many event loops, and needs no closing.
        total = None if isinstance(timeout, _Default) else timeout
        self._connect = partial(
            ModelServer, url, api_key, dialect=dialect, timeout=total, first_names={}
        )
        server = self._connect()
        self._url, self._terms = server.url, first_terms(server.dialect, self._settings)
        self._retries = retries
        self._told: set[str] = set()

    def __repr__(self) -> str:
        return f"ModelAgent({self._settings.name!r}, {self._url!r})"

    async def __call__(self, prompt: str, context: _Seeded | None = None) -> Reply:
        from evalmill.model.adapting import adapted, notes_on, without

        seed = secrets.randbits(31) if context is None else context.seed
        settings, terms, retries, waited = self._settings, self._terms, 0, 0.0
        settings = at_temperature(settings, getattr(context, "temperature", None))
        async with self._connect() as server:
            while True:
                try:
                    reply = await server.ask(settings, prompt, seed, terms)
                    break
                except TransportFault as fault:
                    if retries == self._retries:
                        raise
                    retries += 1
                    waited += (pause := backoff_seconds(retries, fault.retry_after))
                    await asyncio.sleep(pause)
                except FieldsRefused as refusal:
                    if (changed := adapted(settings, terms, refusal)) is None:
                        raise
                    # Without its options, a stream may come with no count of tokens.
                    uncounted = changed.left_out[-1:] == ("stream_options",)
                    terms = without(changed, "stream") if uncounted else changed
                except ContextOverflow as overflow:
                    shorter = with_less_room(settings, overflow, self._settings.max_tokens)
                    if shorter is None or getattr(context, "attempt", 1) == 1:
                        raise
                    settings = shorter
        for note in {*notes_on(settings, terms)} - self._told:
            log.warning("%s", note)
            self._told.add(note)
        self._terms = terms
        return replace(reply, transport_retries=retries, waited=waited)
