"""The checkpoint on disk: a header, then one JSON object a line, only ever appended to."""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, BinaryIO

from evalmill.errors import InputError
from evalmill.files.room import needing_room

FORMAT = "evalmill-checkpoint"
VERSION = 1

_START = json.dumps({"format": FORMAT})[:-1].encode()
_BOM = b"\xef\xbb\xbf"


class CheckpointFile:
    """An open checkpoint, locked against other writers. A kill can only tear its last line."""

    def __init__(self, path: Path, *, identity: str | None = None) -> None:
        """With an `identity`, the file is made if it is missing, and must be for that run."""
        self.path = path
        self._writing = threading.Lock()
        self._file = _open(path, "a+b" if identity else "r+b")
        try:
            self._lock()
            self._file.seek(0)
            header, self.lines, self._length = _parse(path, self._file)
            if header is None and identity:
                self.append({"format": FORMAT, "version": VERSION, "run": identity})
                _sync_folder(path)
            elif header is not None and identity and header.get("run") != identity:
                raise InputError(
                    f"{path} is the checkpoint of another task or seed. "
                    "Give this run a file of its own, or delete that one."
                )
        except BaseException:
            self._file.close()
            raise

    def append(self, line: dict[str, Any]) -> None:
        data = json.dumps(line).encode() + b"\n"
        with self._writing, needing_room(self.path, "Make room there, and try again."):
            # Drop whatever a kill or a full disk left after the last whole line.
            self._file.truncate(self._length)
            if self._length:
                self._file.seek(self._length - 1)
                if self._file.read(1) != b"\n":
                    data = b"\n" + data
            self._file.seek(self._length)
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
            self._length += len(data)

    def close(self) -> None:
        with self._writing:
            self._file.close()

    def _lock(self) -> None:
        if sys.platform == "win32":
            return
        import fcntl

        try:
            # Not `lockf`: two runs of one process must exclude each other too.
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{self.path} is in use by a run that has not ended. Wait for it, or stop it."
            ) from None


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The lines after the header, without taking the lock."""
    with _open(path, "rb") as file:
        return _parse(path, file)[1]


def damaged(path: Path, number: int) -> InputError:
    return InputError(
        f"Line {number} of {path} is damaged. Delete it and all after it to resume from there."
    )


def _open(path: Path, mode: str) -> BinaryIO:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"The checkpoint {path} must be a regular file.")
        if "a" in mode:
            path.parent.mkdir(parents=True, exist_ok=True)
        file: BinaryIO = path.open(mode, buffering=0)  # type: ignore[assignment]
    except OSError as error:
        raise InputError(f"Cannot open the checkpoint {path}: {error.strerror}.") from None
    return file


def _parse(path: Path, file: BinaryIO) -> tuple[dict[str, Any] | None, list[dict[str, Any]], int]:
    """The header, the other lines, and the length of the part that is whole."""
    data = file.read(len(_BOM) + len(_START))
    if not _START.startswith(data.removeprefix(_BOM)[: len(_START)]):
        raise InputError(f"{path} is not an evalmill checkpoint. It was left as it is.")
    lines: list[dict[str, Any]] = []
    length = 0
    for number, text in enumerate((data + file.read()).splitlines(keepends=True), 1):
        if text.strip():
            try:
                line = json.loads(text)
            except (ValueError, RecursionError):
                if not text.endswith(b"\n"):
                    break
                raise damaged(path, number) from None
            if not isinstance(line, dict):
                raise damaged(path, number)
            if not lines and line.get("version") != VERSION:
                raise InputError(
                    f"{path} has checkpoint format {line.get('version')!r}, and this evalmill "
                    f"reads format {VERSION}. Upgrade evalmill."
                )
            lines.append(line | {"line": number})
        length += len(text)
    return (lines[0], lines[1:], length) if lines else (None, [], 0)


def _sync_folder(path: Path) -> None:
    if sys.platform == "win32":
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
