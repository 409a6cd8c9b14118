"""A local sweep from Python. It is `evalmill run` in a child process, so it needs no loop or
signal of this one's, and ends with it."""

import asyncio
import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from evalmill.child_process import child_process
from evalmill.concurrency import in_thread
from evalmill.errors import EvalmillError, InputError
from evalmill.notebook.arguments import flags_of, toml_of
from evalmill.notebook.sweeps import AnyPath, Sweeps

Sweep = AnyPath | Mapping[str, object] | None

_POLL_SECONDS = 0.1
# More than the command takes to hear from its worker, and then to end it.
_STOP_SECONDS = 45.0
_BAD_INPUT = 2
_UNFINISHED = {
    3: "Some runs failed, so the scores lack them. `evalmill rerun` on the file makes them again.",
    4: "The sweep paused before its end, so the scores are partial. The same call goes on with it.",
}
# Jupyter sets the first, and the command would then redraw its progress into a file.
_AS_IN_A_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")
_ERROR = re.compile(r"^(?:error: |Usage: .*?^Error: )", re.MULTILINE | re.DOTALL)


def run(sweep: Sweep = None, *, quiet: bool = False, **flags: object) -> Sweeps:
    """Run a sweep on this machine, and load its file. The same call again resumes.

    `sweep` is a TOML file, or a dict of its keys. Each flag of `evalmill run` is a keyword, such as
    `model_url`, `benchmark`, `step` and `out`. A flag that may be repeated takes a list, and `set`
    and `option` a dict. `quiet` hides the progress.
    """
    return _warned(*_run(sweep, flags, quiet, threading.Event()))


async def run_async(sweep: Sweep = None, *, quiet: bool = False, **flags: object) -> Sweeps:
    """Like `run`, but the event loop goes on. Cancelling it stops the sweep."""
    stop = threading.Event()
    work = asyncio.ensure_future(in_thread(lambda: _run(sweep, flags, quiet, stop)))
    try:
        return _warned(*await asyncio.shield(work))
    except asyncio.CancelledError:
        stop.set()
        with suppress(EvalmillError):
            await work
        raise


def _warned(sweeps: Sweeps, status: int) -> Sweeps:
    if status:
        warnings.warn(f"{sweeps.paths[0]}: {_UNFINISHED[status]}", RuntimeWarning, stacklevel=3)
    return sweeps


def _run(
    sweep: Sweep, flags: Mapping[str, object], quiet: bool, stop: threading.Event
) -> tuple[Sweeps, int]:
    file = _results_file(sweep, flags.get("out"))
    words, here = list(flags_of({**flags, "out": file})), Path.cwd()
    with (
        _as_file(sweep, file.stem) as toml,
        tempfile.TemporaryDirectory(prefix="evalmill-") as folder,
    ):
        log = Path(folder, "log")
        status = _follow([*words, *(["--", toml] if toml else [])], log, quiet, stop)
        if status and status not in _UNFINISHED:
            message = _cause(log.read_text("utf-8", "replace"), status)
            if isinstance(sweep, Mapping):
                message = message.removeprefix(f"{toml}: ").replace(toml, "the sweep")
            raise (InputError if status == _BAD_INPUT else EvalmillError)(message)
    return Sweeps([file if Path.cwd() == here else here / file]), status


def _results_file(sweep: Sweep, out: object) -> Path:
    if not isinstance(sweep, str | os.PathLike | Mapping | None):
        raise InputError(f"A sweep is a TOML file or a dict, not a {type(sweep).__name__}.")
    if isinstance(out, str | os.PathLike):
        return Path(out).expanduser()
    if out is None and isinstance(sweep, str | os.PathLike):
        return Path(f"{Path(sweep).stem}.db")
    raise InputError('Name the file for the results, as in out="step-4000.db".')


def _follow(words: Sequence[str], log: Path, quiet: bool, stop: threading.Event) -> int:
    argv = [sys.executable, "-P", "-m", "evalmill_cli", "run", *words]
    env = {name: value for name, value in os.environ.items() if name not in _AS_IN_A_TERMINAL}
    env |= {"PYTHONIOENCODING": "utf-8:backslashreplace", "TYPER_USE_RICH": "0"}
    with log.open("w+", encoding="utf-8", errors="replace") as lines:
        echo = _Echo(lines, quiet)
        try:
            with child_process(
                argv,
                env=env,
                log=log,
                out=Path(os.devnull),
                grace=_STOP_SECONDS,
                scratch=log.parent,
            ) as child:
                while child.poll() is None and not stop.wait(_POLL_SECONDS):
                    echo()
        finally:
            echo()
    return child.returncode


class _Echo:
    """Copies the command's messages to where a notebook shows them. Its error is raised instead."""

    def __init__(self, lines: TextIO, quiet: bool) -> None:
        self._lines, self._quiet, self._begun = lines, quiet, ""

    def __call__(self) -> None:
        *whole, self._begun = (self._begun + self._lines.read()).split("\n")
        for line in whole:
            self._quiet |= line.startswith(("error: ", "Usage: "))
            if not self._quiet:
                print(line, file=sys.stderr, flush=True)


def _cause(log: str, status: int) -> str:
    if found := _ERROR.search(log):
        return log[found.end() :].strip()
    last = "\n".join(log.splitlines()[-20:])
    return f"The sweep ended with status {status}. What is done is kept.\n{last}".strip()


@contextmanager
def _as_file(sweep: Sweep, name: str) -> Iterator[str]:
    if not isinstance(sweep, Mapping):
        yield "" if sweep is None else str(Path(sweep).expanduser())
        return
    text = toml_of({"name": name, **sweep}).encode("utf-8", "surrogatepass")
    # In the current folder, since the paths in a TOML start from its own.
    try:
        handle, path = tempfile.mkstemp(".toml", ".evalmill-", ".")
    except OSError as error:
        raise InputError(
            f"Cannot write the sweep in {Path.cwd()}: {error.strerror}. Change the current folder."
        ) from None
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(text)
        yield path
    finally:
        Path(path).unlink(missing_ok=True)
