"""Where a model server is, and the secrets that open it, which no message may show."""

import base64
import json
import re
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus

from yarl import URL

from evalmill.errors import InputError
from evalmill.model.dialects import AZURE_DEPLOYMENT, Dialect, dialect_at, dialect_named

_EXAMPLE = "It should look like http://localhost:8000/v1."
_LONGEST_QUOTE = 400
# A secret shorter than this is hidden only as a whole word: the key "x" must not eat "max_tokens".
_DISTINCTIVE = 8
_AZURE_VERSION = "api-version=2025-04-01-preview"


@dataclass(frozen=True)
class Address:
    """A server's address and secrets. `shown` is the base URL without credentials and query."""

    shown: str
    dialect: Dialect
    query: str = field(repr=False)
    key: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    proxy: URL | None = field(repr=False)

    def route(self, path: str, *, beside: bool = False) -> URL:
        """`beside`: a route of the server's own, outside the API."""
        root = self.shown.removesuffix("/v1") if beside else self.shown
        return URL(f"{root}/{path}{'?' if self.query else ''}{self.query}", encoded=True)

    def headers_for(self, dialect: Dialect) -> dict[str, str]:
        own = {dialect.key_header: self.key} if dialect.key_header and self.key else {}
        return {"Content-Type": "application/json", **self.headers, **dialect.headers, **own}

    def quote(self, text: str) -> str:
        """A server's or a library's words, fit for an error: one short line with no secret."""
        for secret in self.secrets:
            if len(secret) >= _DISTINCTIVE:
                text = text.replace(secret, "***")
            else:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "***", text)
        line = " ".join(text[: _LONGEST_QUOTE * 4].split())
        line = "".join(char if char.isprintable() else "\ufffd" for char in line)
        return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"


def parse_address(url: str, api_key: str | None = None, dialect: str | None = None) -> Address:
    # These messages leave the URL out: in one that is malformed, a password could be anywhere.
    try:
        parsed = URL(url.strip())
        usable = parsed.scheme in ("http", "https") and parsed.host and parsed.port
    except ValueError:
        usable = False
    if not usable or any(char.isspace() for char in url.strip()):
        raise InputError(f"The model's URL is not an http or https URL. {_EXAMPLE}")
    if "@" in parsed.raw_path_qs + parsed.raw_fragment and ":" in parsed.raw_authority:
        raise InputError("The model's URL has an @ after its host. Percent-encode its password.")

    key = (api_key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key has a character that no key has. Copy it again.")
    secrets = [key, *(value for name, value in parsed.query.items() if name != "api-version")]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if parsed.user or parsed.password:
        if key:
            raise InputError("The model has both an API key and a user in its URL. Give only one.")
        basic = base64.b64encode(f"{parsed.user or ''}:{parsed.password or ''}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}"}
        secrets += [basic, parsed.user or "", parsed.password or "", parsed.raw_password or ""]

    path = re.sub(r"(/chat)?/completions$", "", parsed.raw_path.rstrip("/"))
    spoken = dialect_at(parsed) if dialect is None else dialect_named(dialect)
    if parsed.raw_path == "/":
        path = spoken.root
    if (proxy := _proxy_for(parsed)) and proxy.password:
        basic = base64.b64encode(f"{proxy.user or ''}:{proxy.password}".encode()).decode()
        secrets += [basic, proxy.password, proxy.raw_password or ""]
    spellings = {each for secret in secrets if secret for each in _spellings(secret)}
    return Address(
        shown=f"{parsed.origin()}{path}",
        dialect=spoken,
        query=parsed.raw_query_string or (_AZURE_VERSION if AZURE_DEPLOYMENT in path else ""),
        key=key,
        headers=headers,
        secrets=tuple(sorted(spellings, key=len, reverse=True)),
        proxy=proxy,
    )


def _proxy_for(url: URL) -> URL | None:
    """Plain http is a server nearby, which the proxy meant for the internet could not reach."""
    proxies = urllib.request.getproxies()
    if url.scheme != "https" or not (proxy := proxies.get("https") or proxies.get("all")):
        return None
    if urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        parsed = URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            return parsed
    raise InputError(
        "HTTPS_PROXY or ALL_PROXY is not the URL of an HTTP proxy. Write it as "
        "http://user:password@proxy:3128, or add the model's host to NO_PROXY."
    )


def _spellings(secret: str) -> set[str]:
    """The ways in which a server might echo it."""
    in_json = json.dumps(secret)[1:-1]
    return {
        secret,
        in_json,
        in_json.replace("/", "\\/"),
        repr(secret)[1:-1],
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
    }
