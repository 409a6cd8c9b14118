"""Whether a Redis can carry a sweep, and waiting for one that is not there yet.

No message repeats the URL or the server's words: either may hold the password.
"""

import os
import re
import ssl
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from redis import exceptions

from evalmill.errors import InputError
from evalmill_cli.checks.finding import Finding
from evalmill_cli.checks.redis_rights import command_rule, refusals
from evalmill_cli.processes.private_redis import OLDEST_REDIS
from evalmill_cli.signals import on_stop
from evalmill_scheduler.protocol.broker import Broker

_SECONDS = 5
_PAUSE_SECONDS = 0.5
_REPLICA = "is a read-only replica. Give the URL of its primary."
_BY_KIND = {
    exceptions.AuthenticationError: "did not accept the password, or needs one. "
    "Write redis://:PASSWORD@HOST:6379/0, with the name of an ACL user before the colon.",
    exceptions.ReadOnlyError: _REPLICA,
    exceptions.MasterDownError: _REPLICA,
}
_BY_WORDS = {
    "DB index": "has no database of that number. End the URL in /0.",
    "MISCONF": "refuses writes because it cannot save to its disk. Free some space there.",
    "NOREPLICAS": "refuses writes until it has more replicas. See its min-replicas-to-write.",
    "DENIED": "is in protected mode, and serves only its own machine. Give it a password.",
    "Client names": "does not take that client_name. Leave out spaces and special characters.",
}
_TLS_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")


class _Away(Exception):
    """A Redis that may yet come, and how that shows."""


class _Full(_Away):
    """Running services outlive a full Redis, so one that starts waits for room too."""


def inspect_redis(url: str, namespace: str | None = None) -> Finding:
    """Without a namespace, for one such as `evalmill run` makes up."""
    try:
        broker = Broker(url, namespace or f"evalmill-{uuid.uuid4().hex}")
        return _inspect(broker, namespace or "evalmill", monitored=False)
    except (InputError, _Full) as error:
        return Finding("redis", "failed", str(error))
    except _Away as away:
        advice = (
            "Start it or correct the URL; without --redis and EVALMILL_REDIS_URL, "
            "`evalmill run` starts its own."
        )
        return Finding("redis", "failed", f"{away} {advice}")


def wait_for_redis(broker: Broker, warn: Callable[[str], None], monitored: bool = False) -> None:
    """Raises for a fault that waiting would not mend. A signal to stop ends the process."""
    told = set()
    with on_stop(sys.exit):
        while True:
            try:
                return _inspect(broker, broker.namespace, monitored).enforce(warn)
            except _Away as away:
                if str(away) not in told:
                    warn(f"{away} Waiting for it.")
                told.add(str(away))
            time.sleep(_PAUSE_SECONDS)


def _inspect(broker: Broker, prefix: str, monitored: bool) -> Finding:
    name = f"Redis at {broker.address}"
    if flaw := _tls_flaw(broker):
        return Finding("redis", "failed", flaw)
    seconds = {"socket_timeout": _SECONDS, "socket_connect_timeout": _SECONDS}
    options, info = broker.client_options | seconds, {}
    try:
        with redis.Redis.from_url(broker.url, single_connection_client=True, **options) as client:
            # If it is refused, it is named below with all else that is.
            with suppress(exceptions.ResponseError):
                info = client.info()
            flaw = _flaw(info) or _refused(client.connection, broker, prefix, monitored)
    except exceptions.OutOfMemoryError:
        advice = "Raise its maxmemory, or delete what it no longer needs."
        raise _Full(f"{name} is full. {advice}") from None
    except redis.RedisError as error:
        if sign := _absence(error):
            raise _Away(f"{name} {sign}.") from None
        flaw = _fault(error)
    if flaw:
        return Finding("redis", "failed", f"{name} {flaw}")
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        return Finding(
            "redis",
            "warning",
            f"{name} drops keys when it is full, queued work too. "
            "Set its maxmemory-policy to noeviction.",
        )
    version = info.get("valkey_version") or info.get("redis_version", "unknown")
    return Finding("redis", "ok", f"{name}, version {version}")


def _tls_flaw(broker: Broker) -> str | None:
    """redis-py would report these as a server that cannot be reached, or not at all."""
    settings = broker.settings
    for name in _TLS_FILES:
        usable = os.path.isdir if name == "ssl_ca_path" else os.path.isfile
        if name in settings and not (usable(settings[name]) and os.access(settings[name], os.R_OK)):
            kind = "folder" if name == "ssl_ca_path" else "file"
            return f"The Redis URL's {name} is not a {kind} that this user can read."
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if (name := "ssl_min_version") in settings:
            context.minimum_version = settings[name]
        if (name := "ssl_ciphers") in settings:
            context.set_ciphers(settings[name])
        if (name := "ssl_ca_data") in settings:
            context.load_verify_locations(cadata=settings[name])
        if (name := "ssl_ca_certs") in settings:
            context.load_verify_locations(settings[name])
        if settings.keys() & {"ssl_certfile", "ssl_keyfile"}:
            name = "ssl_certfile, with its ssl_keyfile and ssl_password,"
            # With no password at all, OpenSSL would ask the terminal for one.
            key = settings.get("ssl_keyfile"), settings.get("ssl_password", "")
            context.load_cert_chain(settings.get("ssl_certfile", ""), *key)
    except (OSError, ValueError, TypeError, OverflowError):
        return f"The Redis URL's {name} is not one that OpenSSL takes."
    return None


def _flaw(info: dict[str, Any]) -> str | None:
    version = str(info.get("redis_version", "unknown"))
    if info and tuple(map(int, re.findall(r"\d+", version))) < OLDEST_REDIS:
        return f"is version {version}. Upgrade it to 6.2 or newer."
    if info.get("redis_mode", info.get("server_mode", "standalone")) != "standalone":
        return "is part of a Redis Cluster, or a sentinel. Give the URL of a standalone server."
    return None


def _refused(connection: Any, broker: Broker, prefix: str, monitored: bool) -> str | None:
    found = refusals(connection, broker, prefix, monitored)
    if found.unknown:
        commands = ", ".join(sorted(found.unknown))
        return f"does not know {commands}. Take away the rename-command that disables it."
    return _lacking(found.rules) if found.rules else None


def _lacking(rules: set[str]) -> str:
    kinds = {"+": "commands", "~": "keys", "&": "channels"}
    what = " and ".join(kind for sign, kind in kinds.items() if any(r[0] == sign for r in rules))
    return (
        f"denies this user {what} that evalmill needs. "
        f"Grant them with: ACL SETUSER NAME {' '.join(sorted(rules))}"
    )


def _absence(error: redis.RedisError) -> str | None:
    """How the server shows that it is not there, if it may yet come."""
    cause = error.__context__
    if isinstance(error, redis.BusyLoadingError):
        return "is still loading its data"
    if isinstance(error, redis.TimeoutError):
        return "did not answer in time. Check the address, and whether it needs TLS (rediss://)"
    # A proxy with no server behind it yet hangs up, and so does a server that wants TLS.
    if isinstance(cause, ConnectionResetError | BrokenPipeError | ssl.SSLEOFError) or (
        "closed by server" in str(error)
    ):
        return "hangs up. Check whether it needs TLS (rediss://), or a certificate (ssl_certfile)"
    if type(error) is not redis.ConnectionError or isinstance(
        cause, ssl.SSLError | PermissionError
    ):
        return None
    if "max number of clients" in str(error):
        return "has all the clients that its maxclients allows"
    words = getattr(cause, "strerror", None)
    return f"cannot be reached{f' ({words})' if words else ''}"


def _fault(error: redis.RedisError) -> str:
    cause = error.__context__
    if isinstance(error, exceptions.NoPermissionError):
        return _lacking({command_rule(error) or "+@connection"})
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"has a certificate that is not trusted ({cause.verify_message}). Use the host name "
            "that it is for, and name its authority with ?ssl_ca_certs=FILE."
        )
    if isinstance(cause, ssl.SSLError):
        return (
            f"did not agree on TLS ({cause.reason}). Check that this is its TLS port, and whether "
            "it wants a certificate (ssl_certfile and ssl_keyfile)."
        )
    if isinstance(cause, PermissionError):
        return "cannot be reached (Permission denied). Let this user open its socket."
    advice = [text for kind, text in _BY_KIND.items() if isinstance(error, kind)]
    advice += [text for words, text in _BY_WORDS.items() if str(error).startswith(words)]
    return next(
        iter(advice),
        "did not answer as a working Redis does. Check the port, and the server's log.",
    )
