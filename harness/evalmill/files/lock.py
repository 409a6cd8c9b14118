"""One writer at a time. The kernel drops the lock when its holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from evalmill.errors import EvalmillError, InputError
from evalmill.files.room import DiskFull, lacks_room


@contextmanager
def exclusive(path: Path, *, busy: str) -> Iterator[None]:
    """Hold the lock file, and remove it afterwards. `busy` is the error if another holds it."""
    try:
        path.parent.stat()  # filelock would make a misspelt folder.
        held = FileLock(path, blocking=False, mode=0o600).acquire()
    except Timeout:
        raise EvalmillError(busy) from None
    except OSError as error:
        if lacks_room(error):
            raise DiskFull(path, error) from None
        raise InputError(
            f"Cannot write in {path.parent}: {error.strerror}. Choose another folder."
        ) from None
    with held:
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
