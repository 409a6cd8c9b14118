"""The driver that calls a function as `calls` does, and keeps the start of what it prints.

A call returns what one of `script` does, with the record of its value where there was no error.
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from evalmill_sandbox.runner import calls
from evalmill_sandbox.runner.loading import UNWATCHED, Stop, Watcher, record_of
from evalmill_sandbox.runner.plain import PLAIN
from evalmill_sandbox.runner.records import value_record
from evalmill_sandbox.runner.wire import NOTE_BYTES


def load(
    program: dict[str, Any], watcher: Watcher = UNWATCHED
) -> Callable[..., tuple[int, bytes, bytes]]:
    """Options: those of `calls`, and `most_output`."""
    # One stream for all the calls, since the program may take it by name as it loads.
    printed = _Printed(program["options"]["most_output"])
    sys.stdout = stream = io.TextIOWrapper(io.BufferedWriter(printed), "utf-8", "backslashreplace")
    function, most = calls.load(program), program["max_value_bytes"]
    if function is None:
        raise Stop("missing")

    def take_output() -> bytes:
        with contextlib.suppress(Exception):
            stream.flush()
        output, printed.kept = printed.kept, b""
        return output

    def call(*arguments: Any) -> tuple[int, bytes, bytes]:
        try:
            with watcher:
                value = function(*arguments)
                if program["drain"] and type(value) not in PLAIN and isinstance(value, Iterable):
                    value = list(islice(value, most // 8))
            status, record = 0, value_record(value, NOTE_BYTES, most)
        except BaseException as error:
            status, record = 1, record_of(error)
        return status, take_output(), record

    take_output()
    return call


class _Printed(io.RawIOBase):
    def __init__(self, most: int) -> None:
        self.kept = b""
        self._most = most

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        self.kept += data[: self._most - len(self.kept)]
        return len(data)
