"""What to serve and where, checked before anything is downloaded."""

import ipaddress
import socket
from dataclasses import dataclass, field, replace

from evalmill.errors import InputError

# vLLM's own name for it. The CPU engine honours it too, so that one set-up fits both.
KEY_VARIABLE = "VLLM_API_KEY"


@dataclass(frozen=True)
class ServeOptions:
    """What to serve and where. `context` is tokens a request, and `slots` requests at once."""

    model: str
    host: str = "127.0.0.1"
    port: int = 8000
    context: int | None = None
    slots: int | None = None
    api_key: str | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}/v1"

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback


def with_free_address(launch: ServeOptions) -> ServeOptions:
    """The launch with its host as an address, and a real port in place of 0."""
    try:
        found = socket.getaddrinfo(launch.host, launch.port, type=socket.SOCK_STREAM)
        family, kind, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        with socket.socket(family, kind) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
            host, port = probe.getsockname()[:2]
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {launch.host}, port {launch.port}: "
            f"{getattr(error, 'strerror', error)}. Choose another --port or --host."
        ) from None
    return replace(launch, host=host, port=port)
