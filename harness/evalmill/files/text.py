"""Reading the text files that users bring, however their tools saved them."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from evalmill.errors import InputError

MAX_GAP = 16 << 20
_CHUNK = 1 << 20
# UTF-32's marks come first: its little-endian one begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"SQLite format 3": "an SQLite database",
    b"PAR1": "a Parquet file",
    b"%PDF-": "a PDF",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_text(path: Path | str, *, what: str, max_bytes: int) -> str:
    """The file's text, with "\\n" for line ends. `what` names it in errors: "samples file"."""
    name = f"{what} {path}"
    chunks: list[str] = []
    total, blank, number = 0, 0, 1
    with _reading(Path(path), name, max_bytes) as text:
        while chunk := text.read(min(_CHUNK, max_bytes + 1)):
            total += len(chunk) if chunk.isascii() else _utf8_size(chunk, name, number)
            if total > max_bytes:
                raise _too_large(name, max_bytes)
            blank = blank + len(chunk) if chunk.isspace() else 0
            if blank > MAX_GAP:
                raise InputError(
                    f"The {name} has more than the limit of {size_text(MAX_GAP)} of white space "
                    "in one piece. Check that it is the right file, or remove it."
                )
            number += chunk.count("\n")
            chunks.append(chunk)
    return "".join(chunks)


def read_head(path: Path | str, *, what: str, characters: int) -> str:
    """The start of the file's text, however large it is. Bad bytes are left to its reader."""
    with _reading(Path(path), f"{what} {path}", sys.maxsize) as text:
        return text.read(characters)


def read_lines(
    path: Path | str, *, what: str, max_bytes: int, max_line_bytes: int | None = None
) -> Iterator[str]:
    """The file's lines, one at a time. The limits count text as UTF-8, after decompression."""
    name = f"{what} {path}"
    line_limit = max_line_bytes or max_bytes
    total = number = 0
    with _reading(Path(path), name, max_bytes) as text:
        while line := text.readline(line_limit + 1):
            number += 1
            size = len(line) if line.isascii() else _utf8_size(line, name, number)
            total += size
            if total > max_bytes:
                raise _too_large(name, max_bytes)
            if size > line_limit:
                raise InputError(
                    f"The {name}, line {number}: it is longer than the limit of "
                    f"{size_text(line_limit)} a line. Shorten or remove it."
                )
            # Handed over, so that its reader can let a long line go.
            only, line = [line], ""
            yield only.pop()


@contextmanager
def _reading(path: Path, name: str, max_bytes: int) -> Iterator[IO[str]]:
    try:
        with ExitStack() as stack:
            yield _open(path, name, max_bytes, stack)
    except FileNotFoundError:
        raise InputError(f"The {name} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"The {name} is a folder. Give the path of a file.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"The {name} is a damaged or incomplete gzip file ({error}). Copy it again."
        ) from None
    except UnicodeError:
        raise InputError(f"The {name} is not valid UTF-16 or UTF-32. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The {name} cannot be read: {error.strerror or error}.") from None


def size_text(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >> shift:
            return f"{size / (1 << shift):.4g} {unit}"
    return f"{size} bytes"


def _open(path: Path, name: str, max_bytes: int, stack: ExitStack) -> IO[str]:
    if "\0" in str(path):
        raise FileNotFoundError
    file = stack.enter_context(path.open("rb"))
    stream: io.BufferedReader | gzip.GzipFile = file
    # Peeking, not seeking, so that a pipe works too.
    if file.peek(2).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=file))
    head = stream.peek(16)[:16]
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"The {name} is {kind}. Give it as plain text, or gzipped.")
    if stream is file and path.stat().st_size > max_bytes:
        raise _too_large(name, max_bytes)
    encoding = _encoding(head)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
    return stack.enter_context(io.TextIOWrapper(stream, encoding, errors))


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero half of each ASCII character.
    if re.match(rb"(?:[^\0]\0){2}", head):
        return "utf-16-le"
    if re.match(rb"(?:\0[^\0]){2}", head):
        return "utf-16-be"
    return "utf-8-sig"


def _utf8_size(text: str, name: str, number: int) -> int:
    """`number` is that of the text's first line."""
    # Guessing a code page would silently change string literals, and so verdicts.
    if bad := _UNDECODED.search(text):
        number += text.count("\n", 0, bad.start())
        raise InputError(
            f"The {name}, line {number}: byte 0x{ord(bad[0]) - 0xDC00:02X} is not valid UTF-8. "
            "Save the file as UTF-8."
        )
    return len(text.encode())


def _too_large(name: str, max_bytes: int) -> InputError:
    return InputError(
        f"The {name} is larger than the limit of {size_text(max_bytes)}. "
        "Check that it is the right file, or split it."
    )
