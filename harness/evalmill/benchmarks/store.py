"""Large tests, each piece stored once under the SHA-256 of its content."""

import hashlib
import re
from pathlib import Path

from evalmill.errors import InputError
from evalmill.files.cache_folder import cache_folder
from evalmill.files.writing import draft_in

_DIGEST = re.compile("[0-9a-f]{64}")


class MissingTests(InputError):
    """Stored tests that are gone or damaged. Reading their benchmark again brings them back."""


class TestStore:
    """A folder of pieces. Anything in it may be deleted: a benchmark's file makes it again."""

    __test__ = False

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_folder() / "tests"

    def path(self, digest: str) -> Path:
        if not _DIGEST.fullmatch(digest):
            raise InputError(f"{digest[:80]!r} is not the SHA-256 of stored tests.")
        return self.folder / digest

    def has(self, digest: str) -> bool:
        return self.path(digest).is_file()

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        path = self.path(digest)
        try:
            if not path.is_file() or path.stat().st_size != len(data):
                self.folder.mkdir(parents=True, exist_ok=True)
                # Not synced to disk: `read` notices what a crash has spoiled.
                with draft_in(self.folder) as draft:
                    draft.write_bytes(data)
                    draft.replace(path)
        except OSError as error:
            raise InputError(
                f"Large tests cannot be stored in {self.folder}: {error.strerror or error}. "
                "Make room there, or set EVALMILL_CACHE to another folder."
            ) from None
        return digest

    def read(self, digest: str) -> bytes:
        path = self.path(digest)
        try:
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == digest:
                return data
            path.unlink()
        except OSError:
            pass
        raise MissingTests(
            f"The large tests {digest[:12]} are missing from {self.folder}, or were damaged."
        )
