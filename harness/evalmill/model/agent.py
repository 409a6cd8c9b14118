"""A model behind an OpenAI-compatible API, as an agent for the library."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Protocol

from pydantic import JsonValue, ValidationError

from evalmill.errors import InputError
from evalmill.model.faults import TransportFault, backoff_seconds
from evalmill.model.prompts import check_model_settings
from evalmill.reply import Reply
from evalmill.settings import ModelSettings


class _Seeded(Protocol):
    @property
    def seed(self) -> int: ...


class ModelAgent:
    """An agent that sends each prompt as it is, with the attempt's seed, and retries faults.

    `prices` are dollars for a million prompt and completion tokens.
    """

    def __init__(
        self,
        name: str,
        url: str = "http://localhost:8000/v1",
        *,
        api_key: str | None = None,
        api: Literal["chat", "completions"] = "chat",
        system: str | None = None,
        temperature: float = 0.2,
        top_p: float = 0.95,
        max_tokens: int = 768,
        stop: Sequence[str] = (),
        extra_body: Mapping[str, JsonValue] | None = None,
        prices: tuple[float, float] | None = None,
        retries: int = 5,
        timeout: float = 600,
    ) -> None:
        # Here, so that naming this class does not load aiohttp.
        from evalmill.model.server import ModelServer

        if retries < 0 or not timeout > 0:
            raise InputError("ModelAgent needs `retries` of 0 or more, and a `timeout` above 0.")
        if prices is not None and not (isinstance(prices, tuple | list) and len(prices) == 2):
            raise InputError("ModelAgent's `prices` is a pair, as in prices=(0.1, 0.4).")
        try:
            self._settings = ModelSettings.model_validate(
                {
                    "name": name,
                    "api": api,
                    "system": system or "",
                    "temperature": temperature,
                    "top_p": top_p,
                    "max_tokens": max_tokens,
                    "stop": (stop,) if isinstance(stop, str) else stop,
                    "extra_body": extra_body or {},
                    "prices": prices and {"prompt": prices[0], "completion": prices[1]},
                }
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"ModelAgent's `{first['loc'][0]}`: {first['msg']}.") from None
        check_model_settings(self._settings)
        # A connection for each call: one agent serves many event loops, and needs no closing.
        self._connect = partial(ModelServer, url, api_key, timeout=timeout)
        self._url = self._connect().url
        self._retries = retries

    def __repr__(self) -> str:
        return f"ModelAgent({self._settings.name!r}, {self._url!r})"

    async def __call__(self, prompt: str, context: _Seeded | None = None) -> Reply:
        seed = secrets.randbits(31) if context is None else context.seed
        retries, waited = 0, 0.0
        async with self._connect() as server:
            while True:
                try:
                    reply = await server.ask(self._settings, prompt, seed)
                except TransportFault as fault:
                    if retries == self._retries:
                        raise
                    retries += 1
                    waited += (pause := backoff_seconds(retries, fault.retry_after))
                    await asyncio.sleep(pause)
                else:
                    return replace(reply, transport_retries=retries, waited=waited)
