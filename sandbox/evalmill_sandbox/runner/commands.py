"""What building and running a toolchain's program share: its files, its commands, their errors."""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH100, PTH109, PTH103, PTH118, PTH120, PTH123

import contextlib
import marshal
import os
import re
import resource
import select
import signal
from typing import Any

from evalmill_sandbox.runner import refusals
from evalmill_sandbox.runner.wire import FILES, MEMORY, PROCESSES

ERROR_BYTES = 64 << 10
_LOOK_SECONDS = 0.05
# What compilers and runtimes say when the host refuses them something.
_LACKS = {
    PROCESSES: re.compile(
        rb"Resource temporarily unavailable|native thread|new OS thread|pthread_create|"
        rb"[Cc]annot fork|uv_thread_create|failed to spawn"
    ),
    MEMORY: re.compile(
        rb"[Cc]annot allocate memory|memory exhausted|[Oo]ut of memory|bad_alloc|failed to map|"
        rb"insufficient memory|[Cc]ould not (?:reserve|allocate)|memory allocation of|"
        rb"[Ff]ailed to reserve"
    ),
    FILES: re.compile(rb"[Nn]o space left on device|open files in system|quota exceeded"),
}


def unpack(files: bytes, folder: str) -> str:
    """Returns the folder's whole path."""
    for name, data in marshal.loads(files).items():
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o755), "wb") as file:
            file.write(data)
    return os.path.abspath(folder)


def variables_of(options: dict[str, Any]) -> dict[str, str]:
    """No other folder is on the path, since what those hold differs between sandboxes."""
    toolchain = os.environ["TOOLCHAIN"]
    kept = {name: os.environ[name] for name in ("HOME", "TMPDIR", "USER", "LANG", "TZ")}
    return {**kept, "TOOLCHAIN": toolchain, "PATH": f"{toolchain}/bin", **options["variables"]}


def start(
    command: str,
    variables: dict[str, str],
    folder: str,
    streams: tuple[int, int, int],
    most_bytes: int | None = None,
) -> int:
    """In a process group of its own. No file that it writes grows past `most_bytes`."""
    # Spawned, since a fork of this process would cost a small program a tenth of its time.
    here, limits = os.getcwd(), resource.getrlimit(resource.RLIMIT_FSIZE)
    os.chdir(folder)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes or limits[0], limits[1]))
        return os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", command],
            variables,
            file_actions=[(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(streams)],
            setpgroup=0,
            # Python ignores them.
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        os.chdir(here)


def finish(pid: int, errors: int) -> tuple[int, bytes]:
    """Its exit status and the start of what it wrote to the pipe, which its children may hold."""
    said, last, ended = b"", b"", None
    while True:
        if select.select([errors], [], [], 0 if ended else _LOOK_SECONDS)[0]:
            if not (more := os.read(errors, ERROR_BYTES)):
                break
            said, last = (said + more[: ERROR_BYTES - len(said)]), last[-200:] + more
        elif ended:
            break
        if not ended and (found := os.waitpid(pid, os.WNOHANG))[0]:
            ended = found
            _end_group(pid)
    os.close(errors)
    status = os.waitstatus_to_exitcode((ended or os.waitpid(pid, 0))[1])
    _end_group(pid)
    if status == -signal.SIGKILL:
        die_as_killed()
    note_lacks(said + last)
    return status, said


def die_as_killed() -> None:
    """A kill may be the machine's doing, which the host finds out by trying again."""
    os.kill(os.getpid(), signal.SIGKILL)


def note_lacks(said: bytes) -> None:
    for lack, sign in _LACKS.items():
        if sign.search(said):
            refusals.note_lack(lack)


def _end_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
