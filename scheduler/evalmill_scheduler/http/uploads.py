"""The benchmark files that are too large for a submission, each kept under its SHA-256."""

import asyncio
import hashlib
import os
import re
from collections.abc import AsyncIterable
from pathlib import Path

from evalmill.errors import InputError
from evalmill.files.writing import draft_in
from evalmill.wording import quote


class Uploads:
    """A folder of files that clients sent. Any may be deleted: a client then sends it again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, digest: str) -> bool:
        return self._path(digest).is_file()

    def find(self, digest: str) -> Path:
        if not self.has(digest):
            raise InputError(f"The scheduler has no file {digest}. Send it to /v1/files first.")
        return self._path(digest)

    async def put(self, digest: str, content: AsyncIterable[bytes]) -> None:
        path, found = self._path(digest), hashlib.sha256()
        self._folder.mkdir(exist_ok=True)
        # Beside the sweep files, where the next start clears what a kill has left.
        with draft_in(self._folder.parent) as draft:
            with draft.open("wb") as file:
                async for chunk in content:
                    found.update(chunk)
                    await asyncio.to_thread(file.write, chunk)
                file.flush()
                await asyncio.to_thread(os.fsync, file)
            if found.hexdigest() != digest:
                raise InputError(
                    "The file does not have the SHA-256 that it was sent under. If it was still "
                    "being written, submit again."
                )
            draft.replace(path)

    def _path(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError(f"{quote(digest)} is not a SHA-256 in lower-case hex.")
        return self._folder / digest
