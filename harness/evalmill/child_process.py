"""A child process that Ctrl-C does not reach, and that never outlives this one."""

import math
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalmill.errors import EvalmillError

# The guard reads a pipe that we hold open, so it wakes however we die. Linux's parent-death
# signal would do less: it fires when the starting thread ends, and has no SIGKILL to follow it.
_GUARD = """
trap '' HUP INT TERM
if read -r child; then
    read -r _
    kill -TERM "$child"
    tenths=$1
    while [ "$tenths" -gt 0 ] && kill -0 "$child"; do sleep 0.1; tenths=$((tenths - 1)); done
    kill -KILL "-$child"
fi
[ -z "$2" ] || rm -rf -- "$2"
"""
# The child names itself to the guard before it starts, so it is never unguarded.
_ANNOUNCE = 'echo $$ >&0 && exec "$@" </dev/null'


@contextmanager
def child_process(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    log: Path,
    grace: float,
    scratch: Path | None = None,
    out: Path | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `argv` in its own session, appending its output to `log`, or its stdout to `out`.

    On exit, or when this process dies, the child gets SIGTERM, and after `grace` seconds its whole
    process group gets SIGKILL. `scratch` is a folder to remove after that if this process died.
    """
    program = shutil.which(argv[0], path=(os.environ if env is None else env).get("PATH"))
    if program is None:
        raise EvalmillError(f"cannot start {argv[0]}: there is no such program, or it may not run.")
    with ExitStack() as stack:
        guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(math.ceil(grace * 10)), str(scratch or "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
            start_new_session=True,
        )
        stack.enter_context(guard)
        stack.callback(guard.kill)
        with log.open("ab") as messages, (out or log).open("ab") as output:
            child = subprocess.Popen(
                ["/bin/sh", "-c", _ANNOUNCE, "sh", program, *argv[1:]],
                stdin=guard.stdin,
                stdout=output,
                stderr=messages,
                env=env,
                start_new_session=True,
            )
        stack.callback(_stop, child, grace)
        yield child


def _stop(child: subprocess.Popen[bytes], grace: float) -> None:
    try:
        # Only the child: it may need its own children in order to stop cleanly.
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(grace)
    finally:
        # macOS answers "not permitted" for a group of nothing but zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
