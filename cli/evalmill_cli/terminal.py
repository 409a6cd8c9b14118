"""Printing, such that a user's or a model's text stays text."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console

from evalmill.files.room import DiskFull, lacks_room, needing_room
from evalmill.wording import plain

STANDARD_OUTPUT = "the standard output"


class _Output(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        with needing_room(STANDARD_OUTPUT):
            super().print(*objects, **options)


stdout = _Output(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str) -> None:
    """Tell the user something that is not the command's result."""
    stderr.print(plain(message), soft_wrap=True)


def warn(message: str) -> None:
    stderr.print(plain(f"warning: {message}"), style="yellow", soft_wrap=True)


def print_json(value: Any) -> None:
    with needing_room(STANDARD_OUTPUT):
        sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")


@contextmanager
def flushed() -> Iterator[None]:
    """For a whole command, so that a full disk is told by it, and not by Python as it exits."""
    try:
        yield
    except OSError as error:
        if not lacks_room(error):
            raise
        what = error.filename or f"{STANDARD_OUTPUT} or a temporary file"
        raise DiskFull(what, error) from None
    finally:
        _flush()


def _flush() -> None:
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError as error:
        if lacks_room(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise DiskFull(STANDARD_OUTPUT, error) from None
