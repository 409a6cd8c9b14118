"""Reading a Redis URL. No message repeats a value from it, which may be the password."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from redis.connection import parse_url

from evalmill.errors import InputError

_BAD_URL = (
    "The Redis URL is not valid. Write it as redis://:PASSWORD@HOST:6379/0, rediss://... for TLS, "
    "or unix:///PATH, with any special character in the password percent-encoded."
)
# The options that redis-py's plain and asyncio clients both take, less those that would change
# the replies, retry unseen or starve a pool.
_EVERYWHERE = (
    *("db", "username", "password", "client_name", "protocol", "health_check_interval"),
    *("socket_timeout", "socket_connect_timeout", "socket_read_size"),
)
_TLS = (
    *("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data", "ssl_cert_reqs", "ssl_check_hostname"),
    *("ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_min_version", "ssl_ciphers"),
    *("ssl_include_verify_flags", "ssl_exclude_verify_flags"),
)
_OPTIONS = {
    "unix": _EVERYWHERE,
    "redis": (*_EVERYWHERE, "socket_keepalive"),
    "rediss": (*_EVERYWHERE, "socket_keepalive", *_TLS),
}


def without_idle_options(url: str) -> str:
    """0.1 took these, so they are not refused. But retries and pools are evalmill's to decide."""
    start, _, query = url.partition("?")
    idle = r"(retry_on_timeout|max_connections)=\w*"
    kept = "&".join(each for each in query.split("&") if not re.fullmatch(idle, each))
    return f"{start}?{kept}" if kept else start


def read_url(url: str) -> dict[str, Any]:
    """The arguments of a redis-py connection."""
    if not _well_formed(url):
        raise InputError(_BAD_URL)
    parts = urlsplit(url)
    _check_names([name for name, _ in parse_qsl(parts.query)], parts.scheme)
    try:
        settings: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError as error:
        named = re.match(r"Invalid value for '(\w+)'", str(error))
        raise (_bad_value(named[1]) if named else InputError(_BAD_URL)) from None
    if settings.get("protocol", 2) != 2:
        raise _bad_value("protocol", "It can only be 2.")
    if settings.get("ssl_cert_reqs", "none") not in ("none", "optional", "required"):
        raise _bad_value("ssl_cert_reqs", "Write none, optional or required.")
    for name in ("socket_timeout", "socket_connect_timeout", "socket_read_size"):
        if not 1 <= settings.get(name, 1) <= 2**30:
            raise _bad_value(name, "It must be from 1 to 2^30.")
    return settings


def _well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return False
    # With a bare / ? or # in the password, part of it would pass for the host or the path.
    if "@" in parts.query + parts.fragment or (parts.netloc and "@" in parts.path):
        return False
    if url.startswith("unix://"):
        return bool(parts.path)
    on_network = url.startswith(("redis://", "rediss://")) and port != 0
    return on_network and bool(re.fullmatch(r"/?\d*", parts.path))


def _check_names(names: list[str], scheme: str) -> None:
    for place, name in enumerate(names):
        if name in _OPTIONS[scheme]:
            continue
        if name in _TLS:
            raise InputError(f"The Redis URL has {name}, which needs TLS. Begin it with rediss://.")
        # With a bare & in a password, the rest of it passes for an option.
        secret = any(earlier.endswith("password") for earlier in names[:place])
        option = "an option after its password" if secret else f"the option {name!r}"
        raise InputError(
            f"The Redis URL has {option}, which evalmill does not take. "
            f"A {scheme}:// URL may have {', '.join(_OPTIONS[scheme])}."
        )


def _bad_value(name: str, advice: str = "Correct it, or leave it out.") -> InputError:
    return InputError(f"The Redis URL has a value for {name} that is not valid. {advice}")
