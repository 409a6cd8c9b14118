"""Writing down what a call returned or raised. `evalmill_sandbox.reading` reads it back."""

import traceback
from marshal import dumps
from typing import Any

from evalmill_sandbox.runner import refusals
from evalmill_sandbox.runner.digest import Digest
from evalmill_sandbox.runner.plain import PLAIN, TooDeep, TooLarge, is_plain, outer_layer, to_plain
from evalmill_sandbox.runner.preview import preview
from evalmill_sandbox.runner.wire import CONVERTED, DIGEST, FAULT, FORMAT

PROGRAM_FILE = "<solution>"
SCRIPT_FILE = "<tests>"


def value_record(value: Any, whole_bytes: int, max_bytes: int) -> bytes:
    """The value itself up to `whole_bytes`, its digest up to `max_bytes`, and past that a fault."""
    try:
        return _whole(value, whole_bytes) or _digest(value, max_bytes)
    except (TooDeep, RecursionError):
        return fault_record("too_deep")
    except TooLarge:
        return fault_record("too_large")


def _whole(value: Any, whole_bytes: int) -> bytes | None:
    try:
        if is_plain(value, whole_bytes):
            record = dumps(value, FORMAT)
        elif type(value) in PLAIN:
            record = dumps(to_plain(value, whole_bytes), FORMAT)
        else:
            named = (type(value).__name__[:80], to_plain(value, whole_bytes))
            record = CONVERTED + dumps(named, FORMAT)
    except TooLarge:
        return None
    return record if len(record) <= whole_bytes else None


def _digest(value: Any, max_bytes: int) -> bytes:
    digest = Digest(value, max_bytes)
    summary = (digest.hash, digest.size, preview(value), digest.numeric, digest.opaque)
    return DIGEST + dumps((*summary, is_floats(outer_layer(value))), FORMAT)


def is_floats(value: Any) -> bool:
    """A float, or a flat list or tuple of them: what EvalPlus compares with a tolerance."""
    if type(value) in (list, tuple):
        return bool(value) and all(isinstance(item, float) for item in value)
    return type(value) is float


def fault_record(what: str, message: str = "", line: int = 0, script_line: int = 0) -> bytes:
    return FAULT + dumps((what, message[:600], line, script_line), FORMAT)


def error_record(error: BaseException) -> bytes:
    """The exception, with the last line of the program and of the script that it came through."""
    refusals.note(error)
    lines = {
        frame.f_code.co_filename: line or 0
        for frame, line in traceback.walk_tb(error.__traceback__)
    }
    # The frames may hold all the memory there is.
    error.__traceback__ = None
    what = "memory" if isinstance(error, MemoryError) else "raised"
    return fault_record(
        what, describe(error), lines.get(PROGRAM_FILE, 0), lines.get(SCRIPT_FILE, 0)
    )


def describe(error: BaseException) -> str:
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)[:600]
    except BaseException:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
