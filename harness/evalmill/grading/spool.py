"""Texts kept on disk, so that memory does not grow with the size of the replies."""

import os
import tempfile
from contextlib import AbstractContextManager
from typing import NamedTuple


class Span(NamedTuple):
    offset: int
    size: int


NOTHING = Span(0, 0)


class Spool(AbstractContextManager["Spool"]):
    """A temporary file of texts. It has no name, so nothing stays however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, text: str) -> Span:
        offset = self._file.tell()
        return Span(offset, self._file.write(text.encode(errors="surrogatepass")))

    def get(self, stored: Span) -> str:
        self._file.flush()
        data = os.pread(self._file.fileno(), stored.size, stored.offset)
        return data.decode(errors="surrogatepass")

    def __exit__(self, *_: object) -> None:
        self._file.close()
