"""The driver that wraps another, and writes down the program's variables as each call ends.

They come ahead of what it printed, behind their length. No `__repr__` of the program's is called.
"""

import contextlib
import mmap
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from itertools import islice
from types import FrameType, ModuleType, TracebackType
from typing import Any

from evalmill_sandbox.runner.preview import preview
from evalmill_sandbox.runner.records import PROGRAM_FILE
from evalmill_sandbox.runner.wire import LENGTH, NOTE_BYTES

_MOST_FRAMES, _MOST_VARIABLES, _WIDTH = 4, 12, 100
# Tracing slows every call, so it ends once the program's main functions have had time to start.
_MOST_CALLS = 1000
_TOP_LEVEL = ("<module>", "wrapped_function")


def load(program: dict[str, Any]) -> Callable[..., tuple[int, bytes, bytes]]:
    """Options: the `inner` driver and its own; `lines`, after which a call is stopped, or 0."""
    options = program["options"]
    tracer = _Tracer(set(re.findall(r"\w+", program["source"])), options["lines"])
    inner = sys.modules[f"evalmill_sandbox.runner.{options['inner']}"].load(program, tracer)

    def call(*arguments: Any) -> tuple[int, bytes, bytes]:
        tracer.write("")
        status, output, note = inner(*arguments)
        return status, tracer.read() + output, note

    return call


class _Enough(BaseException):
    """Counting lines, unlike a clock, stops an endless program at the same place every time."""


class _Tracer:
    """Shows the frames that an exception came through, or else each function's first call."""

    def __init__(self, words: set[str], lines: int) -> None:
        self._words, self._most_lines = words, lines
        # Shared, since a script runs in a process of its own.
        self._shared = mmap.mmap(-1, NOTE_BYTES)
        self._first_calls: dict[Any, FrameType] = {}
        self._calls = self._lines = 0

    def write(self, text: str) -> None:
        data = text.encode("utf-8", "backslashreplace")[: NOTE_BYTES - LENGTH.size]
        self._shared[: LENGTH.size + len(data)] = LENGTH.pack(len(data)) + data

    def read(self) -> bytes:
        return self._shared[: LENGTH.size + LENGTH.unpack_from(self._shared)[0]]

    def __enter__(self) -> None:
        self._calls = self._lines = 0
        sys.settrace(self._on_call)

    def __exit__(self, kind: Any, error: Any, trace: TracebackType | None) -> None:
        sys.settrace(None)
        frames = [(frame, frame.f_lineno) for frame in self._first_calls.values()]
        self._first_calls.clear()
        with contextlib.suppress(BaseException):
            frames = [each for each in traceback.walk_tb(trace) if _is_ours(each[0])] or frames
            del frames[1 : 1 - _MOST_FRAMES]
            lines = [line for each in frames for line in self._describe(*each)]
            if kind is _Enough:
                lines.insert(0, f"Stopped after running {self._most_lines:,} lines.")
            self.write("\n".join(lines))

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._calls += 1
        if self._calls > _MOST_CALLS and not self._most_lines:
            sys.settrace(None)
        if not _is_ours(frame):
            return None
        code = frame.f_code
        # Not a class's body, a lambda or a comprehension.
        is_function = code.co_flags & 1 and code.co_name.isidentifier()
        if (is_function or not self._first_calls) and len(self._first_calls) < _MOST_FRAMES:
            self._first_calls.setdefault(code, frame)
        return self._on_line if self._most_lines else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._lines += event == "line"
        if self._lines > self._most_lines:
            raise _Enough
        return self._on_line

    def _describe(self, frame: FrameType, line: int) -> list[str]:
        shown = list(islice(self._variables(frame), _MOST_VARIABLES + 1))
        if len(shown) > _MOST_VARIABLES:
            shown[-1] = "  ..."
        name = frame.f_code.co_name
        place = "At the top level" if name in _TOP_LEVEL else f"In {name[:80]}, at line {line}"
        return [f"{place}:", *shown] if shown else []

    def _variables(self, frame: FrameType) -> Iterator[str]:
        for name, value in list(frame.f_locals.items()):
            # What the program never names came with a prelude or a star import.
            if name not in self._words or name.startswith("__"):
                continue
            if name != "self":
                yield from _shown(name, value)
                continue
            with contextlib.suppress(Exception):
                for field, held in list(object.__getattribute__(value, "__dict__").items()):
                    yield from _shown(f"self.{field}", held)


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename == PROGRAM_FILE


def _shown(name: str, value: Any) -> list[str]:
    if callable(value) or type(value) is ModuleType:
        return []
    try:
        return [f"  {name[:80]} = {preview(value, _WIDTH)}"]
    except BaseException:  # A mapping's or a number's methods are the program's to choose.
        return [f"  {name[:80]} = ?"]
