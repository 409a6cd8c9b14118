"""Serving metrics over HTTP, at an address that Prometheus can be told."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prometheus_client import CollectorRegistry, disable_created_metrics, start_http_server

from evalmill.errors import InputError


@contextmanager
def exposed(registry: CollectorRegistry, host: str, port: int) -> Iterator[str]:
    """Port 0 is any free one. Yields HOST:PORT, as other machines would reach it."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(
            f"Cannot serve metrics on {host} port {port}: {error.strerror}. "
            "Choose another --metrics-port."
        ) from None
    try:
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
            with suppress(OSError):
                host = socket.gethostbyname(host)
        yield f"{f'[{host}]' if ':' in host else host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
