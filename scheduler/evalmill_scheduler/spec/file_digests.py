"""A large file's SHA-256, remembered until the file changes: hashing gigabytes takes seconds."""

import hashlib
from contextlib import suppress
from pathlib import Path

from evalmill.files.cache_folder import cache_folder
from evalmill.files.writing import whole_file
from evalmill.hashing import content_hash

# Smaller ones take no time, and may be written twice within one tick of the file system's clock.
_LARGE_BYTES = 16 << 20


def sha256_of(path: Path) -> str:
    note, stamp = cache_folder() / "hashes" / content_hash(str(path.resolve())), _stamp(path)
    with suppress(OSError, ValueError):
        known, digest = note.read_text("ascii").split()
        if known == stamp:
            return digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if _stamp(path) == stamp and path.stat().st_size >= _LARGE_BYTES:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(note) as draft:
                draft.write_text(f"{stamp} {digest}", "ascii")
    return digest


def _stamp(path: Path) -> str:
    """No program can set a file's change time, so no edit goes unnoticed."""
    status = path.stat()
    return content_hash(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
