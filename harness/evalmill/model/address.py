"""Where a model server is, and the secrets that open it, which no message may show."""

import base64
import json
import re
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus

from yarl import URL

from evalmill.errors import InputError

_EXAMPLE = "It should look like http://localhost:8000/v1."
_LONGEST_QUOTE = 400
# A secret shorter than this is hidden only as a whole word: the key "x" must not eat "max_tokens".
_DISTINCTIVE = 8


@dataclass(frozen=True)
class Address:
    """A server's address and secrets. `shown` is the base URL without credentials and query."""

    shown: str
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def route(self, path: str) -> URL:
        return URL(f"{self.shown}/{path}{'?' if self.query else ''}{self.query}", encoded=True)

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


def parse_address(url: str, api_key: str | None = None) -> Address:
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
    secrets = [key, *parsed.query.values()]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if parsed.user or parsed.password:
        if key:
            raise InputError("The model has both an API key and a user in its URL. Give only one.")
        basic = base64.b64encode(f"{parsed.user or ''}:{parsed.password or ''}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}"}
        secrets += [basic, parsed.user or "", parsed.password or "", parsed.raw_password or ""]

    path = re.sub(r"(/chat)?/completions$", "", parsed.raw_path.rstrip("/"))
    if parsed.raw_path == "/":
        path = "/v1"
    spellings = {each for secret in secrets if secret for each in _spellings(secret)}
    return Address(
        shown=f"{parsed.origin()}{path}",
        query=parsed.raw_query_string,
        headers=headers,
        secrets=tuple(sorted(spellings, key=len, reverse=True)),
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
