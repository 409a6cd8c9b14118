"""A client for one OpenAI-compatible server. Retries and limits belong to whoever calls it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import aiohttp
from yarl import URL

from evalmill.errors import EvalmillError
from evalmill.model import bodies
from evalmill.model.address import parse_address
from evalmill.model.connection import FAULTS, Connection
from evalmill.model.dialects import DIALECTS, UNKNOWN
from evalmill.model.events import Events
from evalmill.model.faults import LimitReached, TransportFault
from evalmill.model.listing import Listing, is_same_model, read_listing
from evalmill.model.patience import Patience, Wait
from evalmill.model.refusals import fault_for
from evalmill.model.replies import Gathered
from evalmill.model.requests import first_terms, request_body
from evalmill.model.room import NoRoom
from evalmill.reply import Reply
from evalmill.settings import ModelSettings, Terms
from evalmill.wording import quote

_END_SECONDS = 0.25
_SMALL_READ_BYTES = 32 << 10
_LEAST_PAUSE, _LONGEST_PAUSE = 0.01, 0.2
_STREAM_STARTS = (b"data:", b"event:", b"error:", b"id:", b"retry:", b":")


class ModelServer:
    """A client of one server, for one event loop. `url` has no credentials, so it can be shown.

    `timeout` is for a whole request, and `silence` for a pause in one. `first_names` has the name
    in each model's first reply, for where no other is known. If `may_send` says no at the last
    moment, a request raises `NotSent`.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        dialect: str | None = None,
        timeout: float | None = None,
        silence: float | None = None,
        listing_seconds: float = 30.0,
        first_names: dict[str, str] | None = None,
        may_send: Callable[[], bool] | None = None,
    ) -> None:
        self._address = parse_address(url, api_key, dialect)
        self._connection = Connection(self._address, may_send)
        self._patience = Patience(timeout, silence)
        self._first_names = {} if first_names is None else first_names
        self._listing_seconds = listing_seconds
        self.url, self.dialect = self._address.shown, self._address.dialect
        self._dialect_is_known = dialect is not None or self.dialect is not UNKNOWN

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def ask(
        self,
        settings: ModelSettings,
        prompt: str,
        seed: int,
        terms: Terms | None = None,
        begun: Callable[[], None] | None = None,
    ) -> Reply:
        """One request. Raises `TransportFault`, `RequestRefused` or `ContextOverflow`."""
        terms = terms or first_terms(self.dialect, settings)
        gathered = await self.gather(settings, terms, prompt, seed, whole=True, begun=begun)
        if fault := gathered.fault():
            said = self._address.quote(fault[1])
            raise TransportFault(f"The model server at {self.url} {said}.", fault[0])
        if writer := gathered.model:
            names = terms.names
            if names is None:
                names = (self._first_names.setdefault(settings.name, writer),)
            # The writer's name is one without secrets, and a short key can be a part of any.
            known = map(self._address.quote, (settings.name, *names))
            if not any(is_same_model(writer, name) for name in known):
                raise TransportFault(
                    f"The model server at {self.url} was asked for {quote(settings.name)}, and "
                    f"{quote(writer)} answered. If that is the same model, add it to `aliases`.",
                    "other_model",
                )
        reply = gathered.reply(settings, prompt)
        if route := DIALECTS[terms.dialect].context_route:
            return await self._within_context(reply, route, settings.name)
        return reply

    async def _within_context(self, reply: Reply, route: tuple[str, str], name: str) -> Reply:
        """Ollama drops the part of a prompt that does not fit, and writes on past its context."""
        if not (context := bodies.count(await self.about(route, name))):
            return reply
        if (reply.prompt_tokens or 0) >= context - 1:
            raise NoRoom(
                f"The model server at {self.url} cut the prompt to its context of {context:,} "
                "tokens. Raise OLLAMA_CONTEXT_LENGTH, or the model's num_ctx.",
                room=0,
            )
        outgrown = (reply.usage.tokens or 0) > context
        return replace(reply, finish_reason="length") if outgrown else reply

    async def models(self) -> Listing:
        body = await self._get(self._address.route("models"))
        try:
            return read_listing(body, self.dialect if self._dialect_is_known else None)
        except bodies.MalformedReply as error:
            raise self._connection.explain(error) from None

    async def about(self, route: tuple[str, str], name: str) -> object:
        """A fact from one of the server's own routes, or None if it does not tell."""
        path, key = route
        try:
            facts = bodies.table(await self._get(self._address.route(path, beside=True)))
        except EvalmillError:
            return None
        if key not in facts and isinstance(models := facts.get("models"), list):
            names = (name, f"{name}:latest")
            # Weights with two names are shown as loaded under the first.
            only = bodies.table(models[0]) if len(models) == 1 else {}
            facts = next((m for m in map(bodies.table, models) if m.get("name") in names), only)
        return facts.get(key)

    async def _get(self, url: URL) -> Any:
        patience = Patience(self._listing_seconds)
        try:
            async with patience.waiting(0), self._connection.request(url, self.dialect) as response:
                return self._parsed(await _whole_body(response, b""), response)
        except FAULTS as error:
            fault = self._connection.explain(error)
        raise fault

    async def gather(
        self,
        settings: ModelSettings,
        terms: Terms,
        prompt: str,
        seed: int,
        *,
        whole: bool,
        begun: Callable[[], None] | None = None,
    ) -> Gathered:
        """Unless the `whole` reply is wanted, it hangs up early. The first text calls `begun`."""
        dialect, gathered = DIALECTS[terms.dialect], Gathered(settings.api, begun)
        url = self._address.route("chat/completions" if settings.api == "chat" else "completions")
        body = request_body(settings, terms, prompt, seed)
        try:
            async with (
                self._patience.waiting(settings.max_tokens, unseen=dialect.hosted) as wait,
                self._connection.request(url, dialect, body) as response,
            ):
                await self._read(response, gathered, wait, whole)
            gathered.model = self._address.quote(gathered.model)
            return gathered
        except LimitReached:
            # It is paid for, and a budget needs a count: the prompt's is an estimate.
            usage = {"prompt_tokens": len(prompt) // 3, "completion_tokens": settings.max_tokens}
            gathered.add({"choices": [{"finish_reason": "length"}], "usage": usage})
            return gathered
        except FAULTS as error:
            fault = self._connection.explain(error)
        raise fault

    async def _read(
        self, response: aiohttp.ClientResponse, gathered: Gathered, wait: Wait, whole: bool
    ) -> None:
        """The body tells whether it is a stream: servers and gateways mislabel both kinds."""
        chunk = b""
        while len(chunk) < max(map(len, _STREAM_STARTS)) and not response.content.at_eof():
            chunk = (chunk + await response.content.readany()).lstrip(b"\xef\xbb\xbf \t\r\n")
            wait.heard(text=False)
        if not chunk.startswith(_STREAM_STARTS):
            body = self._parsed(await _whole_body(response, chunk), response)
            gathered.add_whole(bodies.table(body))
            return
        events, gathered.streamed = Events(), True
        while True:
            size = gathered.size
            for data in events.feed(chunk):
                if data == b"[DONE]":
                    await _await_end(response)
                    return
                gathered.add(bodies.table(self._parsed(data, response)))
            wait.heard(text=gathered.size > size)
            if not chunk and not gathered.finished:
                raise aiohttp.ClientPayloadError
            if not chunk or (gathered.begun and not whole):
                return
            if len(chunk) < _SMALL_READ_BYTES and not gathered.finished:
                await _let_events_gather(response, wait.seconds)
            chunk = await response.content.readany()

    def _parsed(self, data: bytes, response: aiohttp.ClientResponse) -> Any:
        """An error can come with status 200."""
        value = bodies.parse_json(data)
        if bodies.table(value).get("error") or bodies.table(value).get("object") == "error":
            raise fault_for(200, response.headers, data, self._address)
        return value


async def _whole_body(response: aiohttp.ClientResponse, start: bytes) -> bytes:
    body = bytearray(start)
    while len(body) <= bodies.MAX_REPLY_BYTES:
        if not (chunk := await response.content.readany()):
            return bytes(body)
        body += chunk
    raise bodies.too_large()


async def _let_events_gather(response: aiohttp.ClientResponse, age: float) -> None:
    """A read costs five times what a token's event does. This delays a reply by at most 1%.

    Not over TLS, which reads on regardless, and drops what it holds if the connection is reset.
    """
    pause = min(age / 100, _LONGEST_PAUSE)
    if pause < _LEAST_PAUSE or response.url.scheme != "http":
        return
    transport = response.connection and response.connection.transport
    if transport and transport.is_reading():
        transport.pause_reading()
        try:
            await asyncio.sleep(pause)
        finally:
            if not transport.is_closing():
                transport.resume_reading()


async def _await_end(response: aiohttp.ClientResponse) -> None:
    """The reply is whole. Its connection can be used again only if the body is read to its end."""
    if not response.content.at_eof():
        with suppress(*FAULTS):
            async with asyncio.timeout(_END_SECONDS):
                await response.content.readany()
