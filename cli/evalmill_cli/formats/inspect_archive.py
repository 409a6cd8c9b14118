"""The zip archive that is Inspect's .eval log."""

import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evalmill.errors import InputError
from evalmill.files.text import size_text
from evalmill.model.bodies import table
from evalmill_cli.formats.documents import any_integer
from evalmill_cli.formats.opening import INSPECT_HEADERS, Opened

# Inspect compresses with zstd, which zipfile reads from Python 3.14 on.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_ENTRY_BYTES = 128 << 20
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json", re.S)
_IN_CHUNKS = re.compile(r"samples/.+_epoch_\d+/sample\.json", re.S)
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
_DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, ValueError, RuntimeError, OSError)


def read_header(file: Opened) -> dict[str, Any]:
    """A log that is still being written, or whose writer was killed, has only its start."""
    with _archive(file) as archive:
        name = next(filter(set(archive.namelist()).__contains__, INSPECT_HEADERS), None)
        if name is None:
            raise zipfile.BadZipFile("it has no header")
        return table(_entry(archive, name, file))


def read_samples(file: Opened) -> Iterator[object]:
    with _archive(file) as archive:
        if any(map(_IN_CHUNKS.fullmatch, archive.namelist())):
            raise InputError(
                f"The {file.source} has its samples in chunks, which evalmill does not read. "
                "Give the log that it was converted from."
            )
        # A sample that was run again is written again, and a name gives the last.
        names = dict.fromkeys(filter(_SAMPLE.fullmatch, archive.namelist()))
        if sum(archive.getinfo(name).file_size for name in names) > file.max_bytes:
            raise InputError(
                f"The {file.source} unpacks to more than the limit of {size_text(file.max_bytes)}. "
                "Check that it is the right file, or run the task in parts."
            )
        for name in names:
            yield _entry(archive, name, file)


@contextmanager
def _archive(file: Opened) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            yield archive
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"The {file.source} is a damaged or incomplete log of Inspect ({error}). Copy it again."
        ) from None


def _entry(archive: zipfile.ZipFile, name: str, file: Opened) -> object:
    entry = archive.getinfo(name)
    if entry.compress_type not in _METHODS:
        raise zipfile.BadZipFile(f"{name} is packed in a way that Inspect does not use")
    if entry.file_size > MAX_ENTRY_BYTES:
        raise InputError(
            f"The {file.source}: {name} unpacks to more than the limit of "
            f"{size_text(MAX_ENTRY_BYTES)}. Check that it is the right file."
        )
    with archive.open(entry) as packed:
        # With a size, since an entry may unpack to far more than it declares.
        return json.loads(packed.read(entry.file_size + 1), parse_int=any_integer)
