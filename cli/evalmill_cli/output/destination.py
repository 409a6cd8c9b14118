"""Where a page or an export goes. A file is written whole or not at all, never over a sweep."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from evalmill.errors import InputError

_SQLITE = b"SQLite format 3\0"


@contextmanager
def destination(path: Path | None, flag: str) -> Iterator[BinaryIO]:
    """Standard output, if there is no path or it is `-`."""
    if path is None or str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        target, draft = _plan(path, flag)
        file = (draft or target).open("wb")
    except OSError as error:
        raise InputError(
            f"{flag} {path} cannot be written: {error.strerror}. Choose another place."
        ) from None
    try:
        with file:
            yield file
        if draft:
            draft.replace(target)
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def _plan(path: Path, flag: str) -> tuple[Path, Path | None]:
    """The file and its draft. A pipe or a device has none: it must not be replaced."""
    if path.is_dir():
        raise InputError(f"{flag} {path} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        return path, None
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(
            f"{flag} {path}: the folder {target.parent} does not exist. Create it first."
        )
    sweep = target.with_name(target.name.removesuffix("-wal").removesuffix("-shm"))
    if sweep.is_file():
        with sweep.open("rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise InputError(
                    f"{flag} {path} would overwrite a sweep file. Choose another name."
                )
    return target, target.with_name(f".{secrets.token_hex(8)}.partial")
