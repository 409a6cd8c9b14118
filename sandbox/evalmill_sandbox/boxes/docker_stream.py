"""An attached container's stream as a socket that asyncio can use."""

import contextlib
import select
import socket
import threading
from typing import Any


def plain_socket(attached: Any) -> socket.socket:
    """Takes over what the Docker SDK returned, which is a TLS or SSH stream for a remote engine."""
    inner = getattr(attached, "_sock", attached)
    if type(inner) is socket.socket:
        own = inner.dup()
        _release(attached, inner)
        return own
    ours, theirs = socket.socketpair()
    threading.Thread(target=_carry, args=(attached, inner, theirs), daemon=True).start()
    return ours


def _carry(attached: Any, remote: Any, local: socket.socket) -> None:
    with local, contextlib.suppress(OSError):
        while True:
            # TLS may hold decrypted bytes that the descriptor no longer shows.
            held = hasattr(remote, "pending") and remote.pending()
            source = remote if held else select.select([remote, local], [], [])[0][0]
            data = source.recv(1 << 16)
            if not data:
                break
            (local if source is remote else remote).sendall(data)
    _release(attached, remote)


def _release(attached: Any, inner: Any) -> None:
    for holder in (getattr(attached, "_response", None), attached, inner):
        if holder is not None:
            with contextlib.suppress(OSError):
                holder.close()
