"""The driver that runs a program as a script: a process for each input, on real descriptors.

A call returns the exit status, what was printed, and the record of an uncaught exception.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH102, PTH108, PTH123, SIM115

import atexit
import contextlib
import gc
import mmap
import os
import resource
import signal
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, NoReturn

from evalmill_sandbox.runner import refusals
from evalmill_sandbox.runner.loading import UNWATCHED, Stop, Watcher, compiled, new_module
from evalmill_sandbox.runner.records import error_record
from evalmill_sandbox.runner.wire import LENGTH, NOTE_BYTES

# Ours, which a real script would not have to pay for out of its recursion limit.
_FRAMES = 16


def load(
    program: dict[str, Any], watcher: Watcher = UNWATCHED
) -> Callable[[bytes], tuple[int, bytes, bytes]]:
    code = compiled(program["source"])
    module = new_module("__main__", program)
    module.__file__ = "solution.py"
    most = program["options"]["most_output"]
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES)

    def call(given: bytes) -> tuple[int, bytes, bytes]:
        # Files and not pipes, so that a program may ask for its input's size.
        with nameless() as stdin, nameless() as stdout, mmap.mmap(-1, NOTE_BYTES) as note:
            stdin.write(given)
            stdin.seek(0)
            if (pid := os.fork()) == 0:
                _be_script(code, module, stdin.fileno(), stdout.fileno(), note, most, watcher)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if status == -signal.SIGKILL:
                # It may be the machine's doing, which the host finds out by trying again.
                os.kill(os.getpid(), signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
            if os.fstat(stdout.fileno()).st_size > most:
                raise Stop("too_large")
            stdout.seek(0)
            return status, stdout.read(most), note.read(LENGTH.unpack(note.read(LENGTH.size))[0])

    return call


def nameless() -> Any:
    name = os.urandom(8).hex()
    try:
        return open(name, "xb+")
    finally:
        os.unlink(name)


def _be_script(
    code: Any,
    module: types.ModuleType,
    stdin: int,
    stdout: int,
    note: mmap.mmap,
    most: int,
    watcher: Watcher,
) -> NoReturn:
    def tell(error: BaseException | None) -> None:
        if error is not None and not isinstance(error, SystemExit) and not note.tell():
            record = error_record(error)
            note.write(LENGTH.pack(len(record)) + record)

    status, leave = 1, os._exit
    try:
        os.dup2(stdin, 0)
        os.dup2(stdout, 1)
        os.setpgid(0, 0)
        os.mkdir(folder := os.urandom(8).hex())
        os.chdir(folder)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most + 1, most + 1))
        streams = [
            open(number, mode, encoding="utf-8", errors="surrogateescape", closefd=False)
            for number, mode in enumerate("rw")
        ]
        vars(sys).update(
            zip(("stdin", "stdout", "__stdin__", "__stdout__"), streams * 2, strict=True)
        )
        threading.excepthook = lambda failure: tell(failure.exc_value)
        _rebind(module)
        try:
            with watcher:
                exec(code, vars(module))
            status = 0
        except SystemExit as ending:
            status = ending.code & 0xFF if isinstance(ending.code, int) else ending.code is not None
        except BaseException as error:
            tell(error)
        _shut_down(module, streams[1])
    except BaseException as error:
        refusals.note(error)
    finally:
        leave(status)


def _rebind(module: types.ModuleType) -> None:
    """A prelude may have taken the streams by name, before they were this process's."""
    for name in vars(module).keys() & {"stdin", "stdout"}:
        vars(module)[name] = getattr(sys, name)


def _shut_down(module: types.ModuleType, stdout: Any) -> None:
    """What Python does as it exits, without tearing down the modules that we inherited."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for last in (False, True):
        for stream in (sys.stdout, stdout):
            with contextlib.suppress(Exception):
                stream.flush()
        if not last:
            vars(module).clear()
            gc.collect()
