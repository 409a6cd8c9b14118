"""Texts kept on disk, so that memory does not grow with the size of the replies."""

import os
import tempfile
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from evalmill.files.room import needing_room

_FIX = "Make room there, or set TMPDIR to another folder."


class Span(NamedTuple):
    offset: int
    size: int


NOTHING = Span(0, 0)


class Spool(AbstractContextManager["Spool"]):
    """A temporary file of texts. It has no name, so nothing stays however the process ends."""

    def __init__(self) -> None:
        self._name = f"a temporary file in {tempfile.gettempdir()}"
        with needing_room(self._name, _FIX):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, text: str) -> Span:
        offset = self._file.tell()
        with needing_room(self._name, _FIX):
            return Span(offset, self._file.write(text.encode(errors="surrogatepass")))

    def get(self, stored: Span) -> str:
        with needing_room(self._name, _FIX):
            self._file.flush()
        data = os.pread(self._file.fileno(), stored.size, stored.offset)
        return data.decode(errors="surrogatepass")

    def __exit__(self, *_: object) -> None:
        # Closing would write what nobody is going to read.
        with suppress(OSError):
            self._file.close()
