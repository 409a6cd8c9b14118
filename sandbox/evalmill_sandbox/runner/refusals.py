"""A candidate's notes of what it was refused, even where it swallows the error.

It could forge them, so they decide nothing. They make the supervisor ask the host for the same.
"""

import errno
import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from evalmill_sandbox.runner.wire import FILES, MEMORY, PROCESSES

_LACKS = {errno.ENOMEM: MEMORY, errno.ENFILE: FILES, errno.ENOSPC: FILES, errno.EDQUOT: FILES}
_STARTERS = {
    "_thread": ("start_new_thread", "start_joinable_thread"),
    "posix": ("fork", "forkpty", "posix_spawn", "posix_spawnp"),
    "_posixsubprocess": ("fork_exec",),
}
# They take those functions by name as they are imported.
_HOLDERS = ("os", "threading", "subprocess")
_MOST_CAUSES = 8

_notes: bytearray | memoryview = bytearray(8)


def keep_notes_in(shared: memoryview) -> None:
    global _notes
    _notes = shared


def lack_in(error: BaseException) -> int | None:
    """What this error says there was too little of, if anything."""
    if isinstance(error, MemoryError):
        return MEMORY
    if type(error) is ImportError and "failed to map segment" in str(error.msg):
        return MEMORY
    if type(error) is RuntimeError and error.args == ("can't start new thread",):
        return PROCESSES
    return _LACKS.get(error.errno or 0) if type(error) is OSError else None


def note_lack(lack: int) -> None:
    _notes[lack] = 1


def note(error: BaseException | None) -> None:
    try:
        for _ in range(_MOST_CAUSES):
            if error is None:
                return
            if (lack := lack_in(error)) is not None:
                _notes[lack] = 1
            error = error.__context__
    except BaseException:  # An exception's attributes are the program's to choose.
        return


def watch_starts() -> None:
    """Wraps each of Python's ways to start a thread or a process."""
    for owner, names in _STARTERS.items():
        module = importlib.import_module(owner)
        holders = [vars(sys.modules[name]) for name in (owner, *_HOLDERS) if name in sys.modules]
        for start in filter(None, [getattr(module, name, None) for name in names]):
            watched = _watched(start)
            for holder in holders:
                holder.update({name: watched for name, value in holder.items() if value is start})
    system = os.system

    @functools.wraps(system)
    def watched_system(command: Any) -> int:
        # A shell that could not be started has the status of a command that was not found.
        if (status := system(command)) in (-1, 127 << 8):
            _notes[PROCESSES] = 1
        return status

    os.system = watched_system


def _watched(start: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(start)
    def watched(*arguments: Any, **named: Any) -> Any:
        try:
            return start(*arguments, **named)
        except BlockingIOError:
            _notes[PROCESSES] = 1
            raise
        except Exception as error:
            note(error)
            raise

    return watched
