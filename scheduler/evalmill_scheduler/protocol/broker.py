"""Where things are in Redis, and how both sides connect to it."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from redis import exceptions

from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT

SOCKET_SECONDS = 5.0

# The channel of heartbeats' replies. A worker of any version must hear there that it is refused.
REPLIES = "briefings"
# All that a Redis which is down, cut off, loading or full can raise.
REDIS_FAULTS = (exceptions.RedisError, OSError)


@dataclass(frozen=True)
class Broker:
    """One cluster's share of a Redis. Clusters with other namespaces do not see it."""

    url: str = field(repr=False)
    namespace: str = "evalmill"

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("redis", "rediss", "unix") and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                "The Redis URL must look like redis://:PASSWORD@HOST:6379/0, rediss://… or "
                "unix:///PATH, with any special character in the password percent-encoded."
            )

    def key(self, *parts: str) -> str:
        return ":".join((self.namespace, *parts))

    def channel(self, *parts: str) -> str:
        """Channels, unlike keys, are shared by all of a server's databases."""
        return self.key(self.database, *parts)

    @property
    def queue(self) -> str:
        return self.key("runs")

    def queue_of(self, environment: str) -> str:
        """Each environment has a queue, so that a run goes only to a worker that has it."""
        if environment == DEFAULT_ENVIRONMENT:
            return self.queue
        return f"{self.queue}:{content_hash(environment)[:16]}"

    @property
    def client_options(self) -> dict[str, Any]:
        """For redis-py's `from_url`. It must not retry unseen: a reconnection may mean a wipe."""
        return {
            "protocol": 2,
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "retry": None,
            "max_connections": 10_000,
        }

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def database(self) -> str:
        parts = urlsplit(self.url)
        in_path = "" if parts.scheme == "unix" else parts.path.strip("/")
        return self.query.get("db") or in_path or "0"
