"""Whether a Redis can carry a sweep.

No message repeats the URL or the server's words: either may hold the password.
"""

import re
import uuid
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError, ReadOnlyError
from redis.retry import Retry

from evalmill_cli.checks.finding import Finding
from evalmill_cli.processes.private_redis import OLDEST_REDIS

_SECONDS = 5
_BAD_URL = (
    "the Redis URL is not valid. Write it as redis://:PASSWORD@HOST:6379/0, rediss://... for TLS, "
    "or unix:///PATH, with any special character in the password percent-encoded."
)
_FAULTS = {
    AuthenticationError: "did not accept the password, or needs one. "
    "Write redis://:PASSWORD@HOST:6379/0.",
    NoPermissionError: "restricts this user. Use one that may run every command on every key.",
    ReadOnlyError: "is a read-only replica. Give the URL of its primary.",
    OutOfMemoryError: "is full. Raise its maxmemory, or delete what it no longer needs.",
    redis.BusyLoadingError: "is still loading its data. Try again shortly.",
    redis.TimeoutError: "did not answer in time. Check the address, and whether it needs TLS "
    "(rediss://).",
}


def inspect_redis(url: str) -> Finding:
    address = _address(url)
    if address is None:
        return Finding("redis", "failed", _BAD_URL)
    name = f"Redis at {address}"
    try:
        with redis.Redis.from_url(
            url,
            socket_timeout=_SECONDS,
            socket_connect_timeout=_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,  # A server too old for RESP3 can still tell its version.
        ) as client:
            info: Any = client.info()
            if flaw := _flaw(info):
                return Finding("redis", "failed", f"{name} {flaw}")
            client.set(f"evalmill:check:{uuid.uuid4()}", "", px=1)
    except redis.RedisError as error:
        return Finding("redis", "failed", f"{name} {_fault(error)}")
    except (ValueError, TypeError):
        return Finding("redis", "failed", _BAD_URL)
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        return Finding(
            "redis",
            "warning",
            f"{name} drops keys when it is full, queued work too. "
            "Set its maxmemory-policy to noeviction.",
        )
    version = info.get("valkey_version") or info["redis_version"]
    return Finding("redis", "ok", f"{name}, version {version}")


def _address(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        port = parts.port or 6379
    except ValueError:
        return None
    # With a bare / ? or # in the password, part of it would pass for the host or the path.
    if "@" in parts.query + parts.fragment or (parts.netloc and "@" in parts.path):
        return None
    if url.startswith("unix://"):
        return parts.path or None
    if url.startswith(("redis://", "rediss://")) and parts.hostname:
        return f"{parts.hostname}:{port}" if re.fullmatch(r"/?\d*", parts.path) else None
    return None


def _flaw(info: dict[str, Any]) -> str | None:
    version = str(info.get("redis_version", "unknown"))
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_REDIS:
        return f"is version {version}. Upgrade it to 6.2 or newer."
    if info.get("redis_mode", info.get("server_mode", "standalone")) != "standalone":
        return "is part of a Redis Cluster, or a sentinel. Give the URL of a standalone server."
    return None


def _fault(error: redis.RedisError) -> str:
    if advice := next((text for kind, text in _FAULTS.items() if isinstance(error, kind)), None):
        return advice
    if isinstance(error, redis.ConnectionError):
        words = getattr(error.__context__, "strerror", None)
        return (
            f"cannot be reached{f' ({words})' if words else ''}. Start it or correct the URL; "
            "without --redis and EVALMILL_REDIS_URL, `evalmill run` starts its own."
        )
    if str(error).startswith("DB index"):
        return "has no database of that number. End the URL in /0."
    if str(error).startswith("MISCONF"):
        return "refuses writes because it cannot save to its disk. Free some space there."
    return "did not answer as a working Redis does. Check the port, and the server's log."
