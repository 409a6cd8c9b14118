"""Who may call the API, and how much they may send."""

import hmac
import ipaddress
import os
import re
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
_FULL, _READ = "EVALMILL_TOKEN", "EVALMILL_READ_TOKEN"
# These hold no result and change nothing. Prometheus and health checks need no token for them.
_OPEN = ("/health", "/metrics", "/targets", "/docs", "/openapi.json")
# Nor do the pages, which come empty. Their scripts fetch what they show, with a token.
_EMPTY_PAGE = re.compile(r"/|/sweeps/[^/]+")
# What the read token may GET. A sweep's file is not here: it holds the hidden tests and solutions.
_READABLE = re.compile(r"/v1/(sweeps(/[^/]+)?|workers|pages/.+)")
_READ_ONLY = (
    "This token is read-only. It changes nothing, and gets no sweep's file, which holds the hidden "
    f"tests. Set {_FULL} to the full token. `evalmill report` works with either."
)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Tokens:
    """`full` may do anything, and `read` only see progress and results."""

    full: str | None = field(repr=False)
    read: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Tokens":
        return cls(*(os.environ.get(name, "").strip() or None for name in (_FULL, _READ)))

    def check(self, host: str) -> None:
        for name, token in {_FULL: self.full, _READ: self.read}.items():
            if token is not None and not _is_fit(token):
                raise _wanting(name, f"A token has at least {_SHORTEST_TOKEN} ASCII characters.")
        if self.full is None:
            if self.read is not None:
                raise _wanting(_FULL, f"{_READ} needs a full token beside it.")
            if not is_loopback(host):
                raise _wanting(_FULL, f"The scheduler needs a token to listen on {host}.")
        elif self.full == self.read:
            raise _wanting(_READ, f"{_READ} must differ from {_FULL}, or it could write too.")

    @property
    def for_browsers(self) -> str | None:
        """What a page keeps in place of the token that opened it. It can only read."""
        if self.read or self.full is None:
            return self.read
        return hmac.new(self.full.encode(), b"evalmill: read only", "sha256").hexdigest()


def _is_fit(token: str) -> bool:
    return len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()


def _wanting(name: str, fault: str) -> InputError:
    return InputError(f"{fault} Set {name}, for instance to the output of `openssl rand -hex 16`.")


class Guard:
    """The API's check of callers: for a token, or without one, that they are no other site's page.

    A token counts only in the Authorization header, which no browser sends by itself.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._full, self._read = app, tokens.full, tokens.for_browsers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, detail = refusal
            await JSONResponse({"detail": detail}, status)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
        if self._full is None:
            host = headers.get("host", "")
            if not _names_loopback(host) or headers.get("origin") not in (None, f"http://{host}"):
                return 403, "Without a token, the scheduler answers only as localhost."
        elif not (
            path in _OPEN or (reads and _EMPTY_PAGE.fullmatch(path)) or _shows(headers, self._full)
        ):
            if not _shows(headers, self._read):
                return 401, f"The scheduler's token is missing or wrong. Set {_FULL} to it."
            if not (reads and _READABLE.fullmatch(path)):
                return 403, _READ_ONLY
        if "transfer-encoding" in headers:
            return 411, "Send the request with a Content-Length."
        # A file goes to the disk as it comes, and anything else into memory.
        is_file = scope["method"] == "PUT" and path.startswith("/v1/files/")
        most = MAX_FILE_BYTES if is_file else MAX_REQUEST_BYTES
        if int(headers.get("content-length", 0)) > most:
            return 413, f"A request may have {size_text(most)}. Split the benchmark."
        return None


def _shows(headers: Headers, token: str | None) -> bool:
    shown = headers.get("authorization", "").encode("latin-1")
    return token is not None and hmac.compare_digest(shown, f"Bearer {token}".encode())


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
