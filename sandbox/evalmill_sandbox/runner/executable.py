"""The driver that runs a toolchain's program: a process for each input, on real descriptors.

A call returns the exit status, what was printed, and the record of the start of its errors.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH102

import marshal
import os
import shutil
from collections.abc import Callable
from typing import Any

from evalmill_sandbox.runner import commands
from evalmill_sandbox.runner.loading import Stop
from evalmill_sandbox.runner.script import nameless
from evalmill_sandbox.runner.wire import FORMAT, NOTE_BYTES


def load(program: dict[str, Any]) -> Callable[[bytes], tuple[int, bytes, bytes]]:
    """Options: `files`, `command`, `variables`, `most_output`, and how much of it to `keep`."""
    options = program["options"]
    most, keep = options["most_output"], options["keep"]
    folder = commands.unpack(options["files"], "program")
    variables = commands.variables_of(options) | {"PROGRAM": folder}
    left = len(program["inputs"])

    def call(given: bytes) -> tuple[int, bytes, bytes]:
        nonlocal left
        left -= 1
        with nameless() as stdin, nameless() as stdout:
            stdin.write(given)
            stdin.seek(0)
            os.mkdir(own := os.urandom(8).hex())
            errors, theirs = os.pipe()
            streams = (stdin.fileno(), stdout.fileno(), theirs)
            pid = commands.start(options["command"], variables, own, streams, most + 1)
            os.close(theirs)
            status, said = commands.finish(pid, errors)
            # With nothing left to wipe, the supervisor need not fork for it.
            for used in (own,) if left else (own, folder):
                shutil.rmtree(used, ignore_errors=True)
            if (size := os.fstat(stdout.fileno()).st_size) > most:
                raise Stop("too_large")
            stdout.seek(max(size - keep, 0))
            said = said.replace(f"{folder}/".encode(), b"")[: NOTE_BYTES - 16]
            return status, stdout.read(keep), marshal.dumps(said, FORMAT)

    return call
