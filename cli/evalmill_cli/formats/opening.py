"""A user's file with its kind. A pipe is recognised too, and still read whole."""

import os
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalmill.files.json_records import MAX_DOCUMENT_BYTES
from evalmill.files.parquet_records import is_parquet
from evalmill.files.text import read_head, read_lines
from evalmill.files.writing import is_sqlite
from evalmill.sweepfile.schema import APPLICATION_ID
from evalmill_cli.formats.kinds import Kind, kind_of_keys, kind_of_text

# One line of lm-evaluation-harness holds a problem's tests twice, before its replies.
_HEAD_CHARACTERS = 8 << 20
_HEAD_LINES = 20_000
INSPECT_HEADERS = ("header.json", "_journal/start.json")


@dataclass(frozen=True)
class Opened:
    """`what` names it in errors, as "samples file". Its `lines` can be read once."""

    path: Path
    what: str
    kind: Kind
    lines: Iterator[str]
    max_bytes: int

    @property
    def source(self) -> str:
        return f"{self.what} {self.path}"


def open_file(
    path: Path, what: str, max_bytes: int, max_line_bytes: int = MAX_DOCUMENT_BYTES
) -> Opened:
    lines = read_lines(path, what=what, max_bytes=max_bytes, max_line_bytes=max_line_bytes)
    if is_file(path):
        return Opened(path, what, kind_of_file(path, what), lines, max_bytes)
    held: deque[str] = deque()
    size = 0
    while size < _HEAD_CHARACTERS and len(held) < _HEAD_LINES and (line := next(lines, "")):
        held.append(line)
        size += len(line)
    kind = kind_of_text("".join(line[:_HEAD_CHARACTERS] for line in held))
    return Opened(path, what, kind, _again(held, lines), max_bytes)


def kind_of_file(path: Path, what: str = "file") -> Kind:
    if is_sqlite(path) and _is_sweep(path):
        return Kind.sweep
    if is_parquet(path) and kind_of_keys(_columns(path)) in (Kind.benchmark, Kind.solved):
        return Kind.benchmark
    if is_zip(path) and _is_inspect_log(path):
        return Kind.inspect
    return kind_of_text(read_head(path, what=what, characters=_HEAD_CHARACTERS))


def is_file(path: Path) -> bool:
    # Unlike pathlib's, this does not raise on an overlong name.
    return os.path.isfile(path)  # noqa: PTH113


def is_zip(path: Path) -> bool:
    with suppress(OSError):
        if is_file(path):
            with path.open("rb") as file:
                return file.read(4) == b"PK\x03\x04"
    return False


def _is_sweep(path: Path) -> bool:
    with path.open("rb") as file:
        return int.from_bytes(file.read(72)[68:]) == APPLICATION_ID


def _columns(path: Path) -> set[str]:
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError):
        return set(pyarrow.parquet.read_schema(path).names)
    return set()


def _is_inspect_log(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name in INSPECT_HEADERS for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        # Its reader says what is wrong with it.
        return path.suffix == ".eval"


def _again(held: deque[str], rest: Iterator[str]) -> Iterator[str]:
    while held:
        yield held.popleft()
    yield from rest
