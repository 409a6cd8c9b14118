"""A write that finds no room, as an error that names the file. The system's own names none."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalmill.errors import EvalmillError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIX = "Make room there, or choose another place."


class DiskFull(EvalmillError, OSError):
    """Also an `OSError`, for those who can do without the file, such as a cache."""

    def __init__(self, what: Path | str, error: OSError, fix: str = _FIX) -> None:
        super().__init__(error.errno, error.strerror)
        self._message = f"Cannot write {what}: {error.strerror}. {fix}"

    def __str__(self) -> str:
        return self._message


def lacks_room(error: BaseException) -> bool:
    """False if it has been given a name already."""
    return isinstance(error, OSError) and error.errno in _NO_ROOM and type(error) is not DiskFull


@contextmanager
def needing_room(what: Path | str, fix: str = _FIX) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not lacks_room(error):
            raise
        raise DiskFull(what, error, fix) from None
