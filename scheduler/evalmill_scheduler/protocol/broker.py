"""Where things are in Redis, and how both sides connect to it."""

import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from celery import Celery
from redis import exceptions

from evalmill.errors import InputError

RUN_TASK = "evalmill.run"
_SOCKET_SECONDS = 5.0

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
        return self.key(self._database, *parts)

    @property
    def queue(self) -> str:
        return self.key("runs")

    @property
    def client_options(self) -> dict[str, Any]:
        """For redis-py's `from_url`. It must not retry unseen: a reconnection may mean a wipe."""
        return {
            "protocol": 2,
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "retry": None,
            "max_connections": 10_000,
        }

    def celery(self) -> Any:
        app = Celery("evalmill", set_as_current=False, fixups=[])
        app.conf.update(
            broker_read_url=self._celery_url,
            broker_write_url=self._celery_url,
            broker_use_ssl=self._tls,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            broker_transport_options={
                # Leases bring a lost run back in seconds; Celery's own way would take an hour.
                "ack_emulation": False,
                "priority_steps": [0],
                "socket_timeout": _SOCKET_SECONDS,
                "socket_connect_timeout": _SOCKET_SECONDS,
                "socket_keepalive": True,
                "health_check_interval": _SOCKET_SECONDS,
            },
            accept_content=["json"],
            task_serializer="json",
            task_default_queue=self.queue,
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_disable_rate_limits=True,
            worker_hijack_root_logger=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
        )
        return app

    @property
    def _query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def _database(self) -> str:
        parts = urlsplit(self.url)
        in_path = "" if parts.scheme == "unix" else parts.path.strip("/")
        return self._query.get("db") or in_path or "0"

    @property
    def _celery_url(self) -> str:
        parts = urlsplit(self.url)
        place = parts.netloc
        if "@" not in place and "password" in self._query:
            place = f":{quote(self._query['password'], safe='')}@{place}"
        if parts.scheme == "unix":
            return f"redis+socket://{place}{parts.path}?virtual_host={self._database}"
        return f"redis://{place}/{self._database}"

    @property
    def _tls(self) -> dict[str, object] | None:
        """Left to itself, Celery would check no certificate."""
        if urlsplit(self.url).scheme != "rediss":
            return None
        files = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
        unchecked = self._query.get("ssl_cert_reqs") == "none"
        return {
            "ssl_cert_reqs": ssl.CERT_NONE if unchecked else ssl.CERT_REQUIRED,
            **{name: self._query[name] for name in files if name in self._query},
        }
