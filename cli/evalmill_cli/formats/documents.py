"""A file that is one JSON value."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalmill.errors import InputError
from evalmill.files.json_records import joined
from evalmill.files.text import read_text
from evalmill.model.bodies import table
from evalmill_cli.formats.opening import Opened, is_file

MAX_BYTES = 1 << 30
_MAX_BYTES_BESIDE = 16 << 20


def read_document(file: Opened) -> Any:
    source = f"The {file.source}"

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if key in fields and "/" in key and isinstance(value, list):
                raise InputError(f"{source} has {key} twice. Put its samples in one list.")
            fields[key] = value
        return fields

    text = _text(file).strip(" \t\r\n\ufeff\x1a")
    if not text:
        raise not_results(source, "is empty")
    try:
        return json.loads(text, strict=False, object_pairs_hook=once_each, parse_int=any_integer)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise not_results(source, "holds more than one JSON value") from None
        raise InputError(
            f"{source} is not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, "
            f"column {error.colno}). If it was cut short, copy it again."
        ) from None
    except RecursionError:
        raise not_results(source, "is nested too deeply") from None


def any_integer(digits: str) -> int | str:
    """A failing input may be an integer that Python refuses to convert."""
    return int(digits) if len(digits) < 1000 else digits


def read_beside(path: Path) -> dict[str, Any]:
    """A file that only adds a name to the user's own, so that no fault in it matters."""
    if is_file(path):
        with suppress(ValueError, RecursionError):
            return table(json.loads(read_text(path, what="file", max_bytes=_MAX_BYTES_BESIDE)))
    return {}


def not_results(source: str, fault: str) -> InputError:
    return InputError(
        f"{source} {fault}. Give one file as its tool wrote it. `evalmill import` takes the "
        "results of EvalPlus, BigCodeBench, LiveCodeBench, lm-evaluation-harness and Inspect; for "
        "a file of samples, use `evalmill grade`."
    )


def _text(file: Opened) -> str:
    if is_file(file.path):
        return read_text(file.path, what=file.what, max_bytes=MAX_BYTES)
    return joined(file.lines, file.source, MAX_BYTES)
