"""Where things are in Redis, and how both sides connect to it."""

from dataclasses import dataclass, field
from typing import Any

from redis import exceptions

from evalmill.hashing import content_hash
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT
from evalmill_scheduler.protocol.redis_url import read_url, without_idle_options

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
    # What the URL says, as the arguments of redis-py's connections.
    settings: dict[str, Any] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", without_idle_options(self.url))
        object.__setattr__(self, "settings", read_url(self.url))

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
    def database(self) -> str:
        return str(self.settings.get("db", 0))

    @property
    def address(self) -> str:
        """HOST:PORT or a socket's path. Unlike the URL, it may be shown."""
        if path := self.settings.get("path"):
            return str(path)
        host = self.settings.get("host", "localhost")
        return f"{f'[{host}]' if ':' in host else host}:{self.settings.get('port', 6379)}"
