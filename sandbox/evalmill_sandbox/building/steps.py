"""Running the steps of a build, and telling the user how far it is."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalmill_sandbox.errors import SandboxError

QUIET_SECONDS = 30.0
CHANNEL = "EVALMILL_CONDA_CHANNEL names a mirror of conda-forge."


class BuildError(SandboxError):
    """An environment that could not be built. Another kind of sandbox would fare no better."""


class StepFailed(Exception):
    """Holds what the step said, on one line."""


@contextlib.contextmanager
def progress(notify: Callable[[str], None], doing: str) -> Iterator[None]:
    """Says what is being done, and again for as long as it takes."""
    began, done = time.monotonic(), threading.Event()

    def remind() -> None:
        while not done.wait(QUIET_SECONDS):
            notify(f"{doing} ({time.monotonic() - began:.0f} s so far).")

    notify(f"{doing}.")
    threading.Thread(target=remind, name="sandbox-progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()


@dataclass(frozen=True)
class Steps:
    """One build in `folder`, under the open file `lock`. `downloads` outlives a failure."""

    folder: Path
    downloads: Path
    lock: int

    def conda(self, errand: str, *arguments: str) -> None:
        command = [sys.executable, "-P", "-m", f"{__package__}.conda", errand]
        self.run([*command, self.downloads / "conda", *arguments], os.environ)

    def run(self, command: Sequence[str | Path], variables: Mapping[str, str]) -> None:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            env=variables,
            cwd=self.folder,
            # Programs run as another user, who must be able to read all of it.
            umask=0o022,
            # A step that outlives a killed evalmill keeps the next build from starting under it.
            pass_fds=[self.lock],
        )
        if done.returncode:
            said = " ".join(word for word in done.stderr.split() if word.isascii())
            raise StepFailed(said[-900:] or f"{command[0]} ended with status {done.returncode}")
