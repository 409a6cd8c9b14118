"""Running ruff or mypy on a program. They read it as text, and neither imports nor runs it."""

import asyncio
import contextlib
import importlib.util
import os
import signal
import sys
import tempfile
from collections.abc import Sequence

from evalmill.errors import EvalmillError, InputError

_CPU_SECONDS = 120
_WALL_SECONDS = 900
_MEMORY_BYTES = 4 << 30

_slots: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = {}


def require(tool: str) -> None:
    if importlib.util.find_spec(tool) is None:
        raise InputError(f'This validator needs {tool}: pip install "evalmill[checks]".')


async def run_tool(name: str, command: Sequence[str], code: str) -> tuple[int, str] | None:
    """The exit status and the output, or None if the program took it too long.

    The tool gets an empty folder and an empty environment, so no file or secret of this machine
    can change a verdict or reach a prompt.
    """
    async with _slot():
        with tempfile.TemporaryDirectory(prefix="evalmill-check-") as folder:
            pipe = asyncio.subprocess.PIPE
            environment = {"HOME": folder, "RAYON_NUM_THREADS": "1"}
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment
            )
            try:
                had_its_time = _limit(process.pid)
                async with asyncio.timeout(_WALL_SECONDS):
                    out, errors = await process.communicate(code.encode())
            except TimeoutError:
                raise EvalmillError(f"{name} did not finish in {_WALL_SECONDS} s.") from None
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()
                    await process.wait()
    if process.returncode == -signal.SIGXCPU and had_its_time:
        return None
    # A traceback also ends with status 1, and mypy ends with 2 at some of a program's own errors.
    found = bool(out.strip()) and (process.returncode == 1 or not errors.strip())
    if process.returncode == 0 or (process.returncode in (1, 2) and found):
        return process.returncode, out.decode(errors="replace")
    said = " ".join((errors or out).decode(errors="replace").split())[-500:]
    raise EvalmillError(f"{name} failed with status {process.returncode}: {said}")


def _slot() -> asyncio.Semaphore:
    """One process a core, however many runs are in flight."""
    for loop in list(_slots):
        if loop.is_closed():
            _slots.pop(loop, None)
    return _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(os.cpu_count() or 1))


def _limit(pid: int) -> bool:
    """In time, because the tool waits for its input. False if the host's own limit is lower."""
    if sys.platform == "linux":
        import resource

        # A lower hard limit may already be in force, or the tool may have refused its flags.
        with contextlib.suppress(OSError):
            resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(pid, resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS + 5))
            resource.prlimit(pid, resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
        return not 0 <= resource.getrlimit(resource.RLIMIT_CPU)[1] < _CPU_SECONDS + 5
    return False
