"""The records of a user's JSONL file, each with its line for error messages."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evalmill.errors import InputError
from evalmill.files.text import size_text

MAX_DEPTH = 100
MAX_DOCUMENT_BYTES = 256 << 20
# Blank lines count towards no other limit, and a few MB of gzip hold billions of them.
MAX_BLANK_BYTES = 256 << 10
_BLANK_BYTES_A_LINE = 16

# The end-of-file mark of DOS, and the marks left inside by joining files with `cat`.
_PADDING = " \t\r\n\ufeff\x1a"
_BETWEEN_RECORDS = re.compile(f"[{_PADDING},]*")
_DOCUMENT = re.compile(rf"\{{[{_PADDING}]*$|\[\s*(?:\{{|\]?[{_PADDING}]*$)")
# Not strict: a tab typed inside a string can only mean a tab.
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Record:
    """One object of a JSONL file. `source` reads as "samples file a.jsonl"."""

    source: str
    line: int
    fields: dict[str, Any]
    unit: str = "line"

    def error(self, message: str) -> InputError:
        return _error(self.source, self.line, message, self.unit)

    def has(self, key: str) -> bool:
        """A table gives every row every column, so null is as good as absent."""
        return self.fields.get(key) is not None

    def text(self, key: str) -> str:
        if key not in self.fields:
            present = ", ".join(map(brief, list(self.fields)[:12])) or "no fields"
            raise self.error(f'"{key}" is missing. The {self.unit} has {present}.')
        value = self.fields[key]
        if not isinstance(value, str):
            raise self.error(f'"{key}" must be a string, not {brief(value)}.')
        return value


def brief(value: object) -> str:
    """A user's value, short enough for a message."""
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 60 else text[:57] + "..."


def read_records(lines: Iterable[str], source: str, *, first_line: int = 1) -> Iterator[Record]:
    """One object a line; or, as `json.dump` and `jq` write them, an array or indented objects."""
    remaining, first, number = _mostly_filled(lines, source, first_line), True, first_line - 1
    # A line may be hundreds of MB, so it is not copied, and is let go before its record is used.
    for line in remaining:
        number += 1
        position = _skip(line, 0)
        if position == len(line):
            continue
        if first and _DOCUMENT.match(line, position):
            yield from _document_records(
                _rest(line, remaining, source, MAX_DOCUMENT_BYTES), source, number
            )
            return
        first = False
        while line:
            record, position = _record_at(line, position, source, number, one_line=True)
            line = line if position < len(line) else ""
            yield record


def joined(lines: Iterable[str], source: str, max_bytes: int) -> str:
    return _rest("", _mostly_filled(lines, source, 1), source, max_bytes)


def _mostly_filled(lines: Iterable[str], source: str, number: int) -> Iterator[str]:
    room = MAX_BLANK_BYTES
    for line in lines:
        room += -len(line) if _skip(line, 0) == len(line) else _BLANK_BYTES_A_LINE
        if room < 0:
            raise _error(
                source,
                number,
                f"the blank lines so far are more than the limit of {size_text(MAX_BLANK_BYTES)}. "
                "Check that it is the right file, or remove them.",
            )
        number += 1
        # Handed over, so that its reader can let a long line go.
        only, line = [line], ""
        yield only.pop()


def _rest(first: str, remaining: Iterator[str], source: str, max_bytes: int) -> str:
    # A list would take 60 bytes for each short line.
    text = io.StringIO()
    size = text.write(first)
    for line in remaining:
        size += text.write(line)
        if size > max_bytes:
            raise InputError(
                f"The {source} is one JSON document of more than the limit of "
                f"{size_text(max_bytes)}. Save it as JSONL: one object a line."
            )
    return text.getvalue()


def _document_records(text: str, source: str, line: int) -> Iterator[Record]:
    text = text.strip(_PADDING)
    if text.startswith("["):
        if not text.endswith("]"):
            last = line + text.count("\n")
            raise _error(source, last, "the array is never closed. Was the file cut short?")
        text = text[1:-1]
    counted, position = 0, _skip(text, 0)
    while position < len(text):
        line += text.count("\n", counted, position)
        counted = position
        record, position = _record_at(text, position, source, line)
        yield record


def _record_at(
    text: str, start: int, source: str, line: int, one_line: bool = False
) -> tuple[Record, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        if one_line and text[-1] in _PADDING:
            # So that a line which is cut short is blamed, and not the next.
            return _record_at(text.rstrip(_PADDING), start, source, line)
        raise _error(
            source,
            line + text.count("\n", start, error.pos),
            f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
            "Each line must hold one whole JSON object.",
        ) from None
    except RecursionError:
        raise _too_deep(source, line) from None
    except ValueError:
        raise _error(source, line, "a number has more than 4,300 digits. Shorten it.") from None
    brackets = text.count("[", start, end) + text.count("{", start, end)
    if brackets > MAX_DEPTH and _deeper_than_allowed(value):
        raise _too_deep(source, line)
    if not isinstance(value, dict):
        raise _error(source, line, f"expected a JSON object, not {brief(value)}.")
    return Record(source, line, value), _skip(text, end)


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_RECORDS.match(text, position)
    return gap.end() if gap else position


def _deeper_than_allowed(value: object) -> bool:
    level: list[Any] = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for parent in level
            for item in (parent.values() if type(parent) is dict else parent)
            if type(item) is list or type(item) is dict
        ]
        if not level:
            return False
    return True


def _too_deep(source: str, line: int) -> InputError:
    return _error(source, line, f"nested more than the limit of {MAX_DEPTH} levels. Flatten it.")


def _error(source: str, line: int, message: str, unit: str = "line") -> InputError:
    return InputError(f"The {source}, {unit} {line}: {message}")
