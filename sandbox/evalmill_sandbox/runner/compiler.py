"""The driver that builds a program. Its one call returns the exit status, and with it what was
built or else the compiler's complaints.

A warm compiler outlives the job, in a box where no program ever runs.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH102, PTH108, PTH118, PTH123, PTH202

import contextlib
import marshal
import os
import shutil
import signal
from collections.abc import Callable
from typing import Any

from evalmill_sandbox.runner import commands
from evalmill_sandbox.runner.loading import Stop
from evalmill_sandbox.runner.wire import FORMAT

_WORK, _ASKING, _ANSWERING, _LOG = "work", "asking", "answering", "log"


def load(program: dict[str, Any]) -> Callable[[], tuple[int, bytes, bytes]]:
    """Options: `files`, `command`, `variables`, `warm` and `most_output`."""
    options = program["options"]
    variables = commands.variables_of(options)
    # Here, so that its start is not on the program's clock.
    warm = _Warm(options["command"], variables) if options["warm"] else None

    def build() -> tuple[int, bytes, str]:
        shutil.rmtree(_WORK, ignore_errors=True)
        folder = commands.unpack(options["files"], _WORK)
        os.mkdir(f"{folder}/out")
        if warm is not None:
            return *warm.build(folder), folder
        errors, theirs = os.pipe()
        pid = commands.start(options["command"], variables, folder, (0, theirs, theirs))
        os.close(theirs)
        return *commands.finish(pid, errors), folder

    def call() -> tuple[int, bytes, bytes]:
        try:
            status, said, folder = build()
            # Age may have ended it, so only a new one's death is the program's doing.
            if warm is not None and warm.died and not warm.pid:
                warm.start()
                status, said, folder = build()
            if not status:
                return 0, _packed(f"{folder}/out", options["most_output"]), b""
            return status, said.replace(f"{folder}/".encode(), b""), b""
        finally:
            shutil.rmtree(_WORK, ignore_errors=True)

    return call


class _Warm:
    """A compiler behind two named pipes. `pid` is 0 if an earlier job started it."""

    def __init__(self, command: str, variables: dict[str, str]) -> None:
        self._command, self._variables = command, variables
        self.pid, self.died = 0, False
        try:
            # This fails unless a compiler has the other end.
            self._asking = os.open(_ASKING, os.O_WRONLY | os.O_NONBLOCK)
            self._answers = os.open(_ANSWERING, os.O_RDONLY | os.O_NONBLOCK)
            os.set_blocking(self._answers, True)
        except OSError:
            self.start()

    def start(self) -> None:
        for name in (_ASKING, _ANSWERING):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name)
            os.mkfifo(name)
        # Its ends are open both ways, so that it sees no end of input between two jobs.
        theirs = os.open(_ASKING, os.O_RDWR), os.open(_ANSWERING, os.O_RDWR)
        log = os.open(_LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._asking, self._answers = os.open(_ASKING, os.O_WRONLY), os.open(_ANSWERING, 0)
        self.pid = commands.start(self._command, self._variables, ".", (*theirs, log))
        for descriptor in (*theirs, log):
            os.close(descriptor)
        self.died = False
        if not self._answer():
            raise Stop("no_compiler", self._last_words().decode(errors="replace"))

    def build(self, folder: str) -> tuple[int, bytes]:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._asking, f"{folder}\n".encode())
        if not (answer := self._answer()):
            self.died = True
            return 1, self._last_words()
        return (1, _read(f"{folder}/errors")) if int(answer) else (0, b"")

    def _answer(self) -> bytes:
        line = b""
        while not line.endswith(b"\n"):
            if not (more := os.read(self._answers, 64)):
                return b""
            line += more
        return line

    def _last_words(self) -> bytes:
        if self.pid and os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]) == -signal.SIGKILL:
            commands.die_as_killed()
        return _read(_LOG)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        said = file.read(commands.ERROR_BYTES)
    commands.note_lacks(said)
    return said


def _packed(folder: str, most_bytes: int) -> bytes:
    files, size = {}, 0
    for place, _, names in os.walk(folder):
        for path in (os.path.join(place, name) for name in names):
            if (size := size + os.path.getsize(path) + len(path)) > most_bytes:
                raise Stop("too_large")
            with open(path, "rb") as file:
                files[os.path.relpath(path, folder)] = file.read()
    return marshal.dumps(files, FORMAT)
