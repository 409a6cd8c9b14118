"""Who may call the API, and how much they may send."""

import hmac
import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from evalmill.benchmarks.reading import MAX_BYTES as MAX_FILE_BYTES
from evalmill.errors import InputError
from evalmill.files.text import size_text
from evalmill_scheduler.spec.limits import MAX_UPLOAD_BYTES

# JSON's escapes can double a benchmark's text.
MAX_REQUEST_BYTES = 2 * MAX_UPLOAD_BYTES
_SHORTEST_TOKEN = 16
# These hold no result and change nothing. Prometheus and health checks need no token for them.
_OPEN = ("/health", "/metrics", "/targets", "/docs", "/openapi.json")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Tokens:
    full: str | None = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Tokens":
        return cls(os.environ.get("EVALMILL_TOKEN", "").strip() or None)

    def check(self, host: str) -> None:
        advice = "Set EVALMILL_TOKEN, for instance to the output of `openssl rand -hex 16`."
        if (token := self.full) is None:
            if not is_loopback(host):
                raise InputError(f"The scheduler needs a token to listen on {host}. {advice}")
        elif len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise InputError(f"A token has at least {_SHORTEST_TOKEN} ASCII characters. {advice}")


class Guard:
    """The API's check of callers: for its token, or without one, that they are no web page."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, detail = refusal
            await JSONResponse({"detail": detail}, status)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if self._token is None:
            host = headers.get("host", "")
            if not _names_loopback(host) or headers.get("origin") not in (None, f"http://{host}"):
                return 403, "Without a token, the scheduler answers only as localhost."
        elif scope["path"] not in _OPEN:
            shown = headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(shown, f"Bearer {self._token}".encode()):
                return 401, "The scheduler's token is missing or wrong. Set EVALMILL_TOKEN to it."
        if "transfer-encoding" in headers:
            return 411, "Send the request with a Content-Length."
        # A file goes to the disk as it comes, and anything else into memory.
        is_file = scope["method"] == "PUT" and scope["path"].startswith("/v1/files/")
        most = MAX_FILE_BYTES if is_file else MAX_REQUEST_BYTES
        if int(headers.get("content-length", 0)) > most:
            return 413, f"A request may have {size_text(most)}. Split the benchmark."
        return None


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
