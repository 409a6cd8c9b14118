"""HTTP to one server. Whatever goes wrong on the way becomes a fault that names the fix."""

import json
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from yarl import URL

from evalmill.model import bodies
from evalmill.model.address import Address
from evalmill.model.dialects import Dialect
from evalmill.model.faults import NotSent, TransportFault
from evalmill.model.refusals import fault_for

_MAX_ERROR_BYTES = 64 << 10
_CONNECT_SECONDS = 30.0
# vLLM and llama.cpp close an idle connection after five seconds. Reusing one just then would fail.
KEEPALIVE_SECONDS = 4.0
_CLOSE = {"Connection": "close"}

FAULTS = (aiohttp.ClientError, OSError, bodies.MalformedReply)


class Connection:
    """For one event loop. `may_send` is asked once connected, just before a payload leaves."""

    def __init__(self, address: Address, may_send: Callable[[], bool] | None = None) -> None:
        self._address, self._may_send = address, may_send
        self._session: aiohttp.ClientSession | None = None
        # llama.cpp closes the connection after a stream, though it says that it will not.
        self._reuses = False

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    @asynccontextmanager
    async def request(
        self, url: URL, dialect: Dialect, payload: dict[str, Any] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response with status 200. Any other is raised, and so are `FAULTS`."""
        if self._session is None:
            trace = aiohttp.TraceConfig()
            trace.on_request_chunk_sent.append(self._before_sending)
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEPALIVE_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
                trace_configs=[trace],
            )
        async with self._session.request(
            "GET" if payload is None else "POST",
            url,
            data=None if payload is None else json.dumps(payload).encode(),
            headers=self._address.headers_for(dialect) | ({} if self._reuses else _CLOSE),
            proxy=self._address.proxy,
            allow_redirects=False,
        ) as response:
            self._reuses = response.headers.get("Server") != "llama.cpp"
            if response.status != 200:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_ERROR_BYTES:
                        # Dropped, not cut: the cut could fall inside an echoed secret.
                        body.clear()
                        break
                raise fault_for(response.status, response.headers, bytes(body), self._address)
            yield response

    async def _before_sending(
        self, _session: object, _context: object, sent: aiohttp.TraceRequestChunkSentParams
    ) -> None:
        """Despite its signal's name, aiohttp calls this before it writes, and wraps the error."""
        if sent.chunk and self._may_send and not self._may_send():
            raise NotSent

    def explain(self, error: Exception) -> TransportFault | NotSent:
        """Raise it outside the handler, so that it holds no link to the error and its headers."""
        if isinstance(error.__cause__, NotSent):
            return NotSent()
        where = f"the model server at {self._address.shown}"
        if isinstance(error, bodies.MalformedReply):
            return TransportFault(f"The reply of {where} {error}.", "bad_reply")
        if isinstance(error, TimeoutError) and "{}" in str(error):
            return TransportFault(str(error).replace("{}", where), "timeout")
        if isinstance(error, TimeoutError):
            said = f"Connecting to {where} timed out."
        else:
            said = f"The connection to {where} failed: {self._address.quote(_reason(error))}"
        if advice := self._advice(error):
            said = f"{said.removesuffix('.')}. {advice}"
        return TransportFault(said, "connection")

    def _advice(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return "To trust a private authority, set SSL_CERT_FILE to a PEM file that has it."
        if isinstance(error, ssl.SSLError):
            return "If the server has no TLS, write http:// in its URL."
        if not isinstance(error, TimeoutError | aiohttp.ClientConnectorError | _PROXY_REFUSED):
            return ""
        if (proxy := self._address.proxy) is not None:
            return (
                f"It goes through the proxy {proxy.origin()}: check HTTPS_PROXY and its password, "
                "or add the server's host to NO_PROXY."
            )
        if self._address.shown.startswith("https:"):
            return "If this network needs a proxy, set HTTPS_PROXY."
        unknown = isinstance(getattr(error, "os_error", None), socket.gaierror)
        return "Check the host's name. Only an https URL goes through a proxy." if unknown else ""


_PROXY_REFUSED = aiohttp.ClientHttpProxyError


def _reason(error: Exception) -> str:
    if isinstance(error, _PROXY_REFUSED):
        return f"the proxy answered {error.status}."
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "the proxy cannot be reached."
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        said = getattr(error.certificate_error, "verify_message", "")
        return f"its certificate is not trusted ({said})."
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
