"""Server-sent events, from bytes in whatever pieces they come."""

from collections.abc import Iterator

from evalmill.model import bodies

# llama.cpp has sent its errors in a field of their own.
_FIELDS = (b"data", b"error")


class Events:
    """The API's events are a line each, and not every server puts a blank line after one."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each event that is now whole. An empty chunk ends the stream."""
        self._rest += chunk
        if chunk and b"\n" not in chunk:
            if len(self._rest) > bodies.MAX_REPLY_BYTES:
                raise bodies.too_large()
            return
        *lines, self._rest = (self._rest if chunk else self._rest + b"\n").split(b"\n")
        for line in lines:
            name, _, value = bytes(line).partition(b":")
            if name in _FIELDS and (value := value.strip()):
                yield value if name == b"data" else b'{"error": %b}' % value
