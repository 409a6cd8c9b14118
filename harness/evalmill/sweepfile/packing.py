"""Long texts are stored as BLOBs: their UTF-8, compressed with zlib. The others stay TEXT."""

import sqlite3
import zlib

# A shorter text would save less than a page of the file.
_SHORTEST = 4096
# So that a small file cannot make its reader unpack gigabytes.
_MOST_BYTES = 64 << 20
# Real thinking shrinks to 33%. The default level takes twice as long to reach 31%.
_LEVEL = 4


def pack(text: str) -> str | bytes:
    """The text must be `storable`."""
    if len(text) < _SHORTEST or len(data := text.encode()) > _MOST_BYTES:
        return text
    return zlib.compress(data, _LEVEL)


def unpack(stored: str | bytes, problem: str, sample: int) -> str:
    if not isinstance(stored, bytes):
        return stored
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(stored, _MOST_BYTES + 1)
        # The checksum is at the end.
        if unpacker.eof:
            return data.decode()
    except (zlib.error, UnicodeDecodeError):
        pass
    raise sqlite3.DatabaseError(f"a text of {problem}, sample {sample}, is damaged")
