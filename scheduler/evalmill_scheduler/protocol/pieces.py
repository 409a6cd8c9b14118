"""How large tests reach a worker: it asks for one chunk, and for the next when that has come.

Both ways are published, never stored. So Redis holds only the chunks on their way, and a full one
still passes them.
"""

from dataclasses import dataclass

from evalmill.sweepfile.encoding import Codec

CHUNK_BYTES = 1 << 20
WISHES, CHUNKS = "wishes", "chunks"


@dataclass(frozen=True)
class Wish:
    """A worker's request for a stored piece from `offset` on. `reply_to` ends a channel's name."""

    digest: str
    offset: int
    reply_to: str


@dataclass(frozen=True)
class Chunk:
    """Part of a piece of `size` bytes. A size of 0 means that the scheduler lacks the piece."""

    offset: int
    size: int
    data: bytes = b""

    def to_bytes(self) -> bytes:
        return b"%d %d\n%b" % (self.offset, self.size, self.data)

    @classmethod
    def from_bytes(cls, message: bytes) -> "Chunk":
        head, _, data = message.partition(b"\n")
        offset, size = map(int, head.split())
        return cls(offset, size, data)


WISH = Codec[Wish](Wish)
