"""A client for one OpenAI-compatible server. Retries and limits belong to whoever calls it."""

import json
from collections.abc import Callable
from typing import Any, Self, TypeVar

import aiohttp

from evalmill.errors import EvalmillError
from evalmill.model import wire
from evalmill.model.address import parse_address
from evalmill.model.faults import TransportFault
from evalmill.model.refusals import fault_for
from evalmill.reply import Reply
from evalmill.settings import ModelSettings

T = TypeVar("T")

MAX_REPLY_BYTES = 16 << 20
_MAX_ERROR_BYTES = 64 << 10
_CONNECT_SECONDS = 30.0
_MODELS_SECONDS = 30.0
# vLLM and llama.cpp close an idle connection after five seconds. Reusing one just then would fail.
KEEPALIVE_SECONDS = 4.0


class ModelServer:
    """A client of one server, for one event loop. `url` has no credentials, so it can be shown."""

    def __init__(self, url: str, api_key: str | None = None, *, timeout: float = 600) -> None:
        self._address = parse_address(url, api_key)
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        self.url = self._address.shown

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def ask(self, settings: ModelSettings, prompt: str, seed: int) -> Reply:
        """One request. Raises `TransportFault`, `RequestRefused` or `ContextOverflow`."""
        reply = await self._call(
            "chat/completions" if settings.api == "chat" else "completions",
            wire.request_body(settings, prompt, seed),
            lambda body: wire.read_reply(body, settings, prompt),
            self._timeout,
        )
        if reply.finish_reason in wire.ABORTED:
            raise TransportFault(
                f'The model server at {self.url} ended a reply with "{reply.finish_reason}".',
                "aborted",
            )
        return reply

    async def models(self) -> list[wire.ServedModel]:
        seconds = min(self._timeout, _MODELS_SECONDS)
        return await self._call("models", None, wire.read_models, seconds)

    async def _call(
        self,
        path: str,
        payload: dict[str, Any] | None,
        read: Callable[[dict[str, Any]], T],
        seconds: float,
    ) -> T:
        # Raised after the handlers, so that it holds no link to aiohttp's error and its headers.
        fault: EvalmillError
        where = f"the model server at {self.url}"
        try:
            response, body = await self._exchange(path, payload, seconds)
            if response.status == 200 and not (parsed := wire.parse_json(body)).get("error"):
                return read(parsed)
            fault = fault_for(response.status, response.headers, body, self._address)
        except wire.MalformedReply as error:
            fault = TransportFault(f"The reply of {where} {error}.", "bad_reply")
        except aiohttp.ConnectionTimeoutError:
            fault = TransportFault(f"Connecting to {where} timed out.", "connection")
        except TimeoutError:
            fault = TransportFault(f"No reply came from {where} in {seconds:g} s.", "timeout")
        except (aiohttp.ClientError, OSError) as error:
            fault = TransportFault(
                f"The connection to {where} failed: {self._address.quote(_reason(error))}",
                "connection",
            )
        raise fault

    async def _exchange(
        self, path: str, payload: dict[str, Any] | None, seconds: float
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEPALIVE_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"Content-Type": "application/json", **self._address.headers},
            )
        async with self._session.request(
            "GET" if payload is None else "POST",
            self._address.route(path),
            data=None if payload is None else json.dumps(payload).encode(),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS),
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if response.status != 200 and len(body) > _MAX_ERROR_BYTES:
                    # Dropped, not cut: the cut could fall inside an echoed secret.
                    return response, b""
                if len(body) > MAX_REPLY_BYTES:
                    raise wire.MalformedReply(f"is larger than {MAX_REPLY_BYTES >> 20} MiB")
            return response, bytes(body)


def _reason(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        # Its text would quote the server's bytes in pieces, where a secret cannot be recognised.
        return "what came back is not HTTP."
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError):
        return "it was closed before the reply was complete."
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(
        error.os_error, ConnectionRefusedError
    ):
        return "nothing listens there. Is the server running?"
    return str(error) or type(error).__name__
