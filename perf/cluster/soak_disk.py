"""A small disk for the scheduler. Only the soak's processes see it, and it ends with them."""

import errno
import os
import subprocess
import sys
from pathlib import Path

_INSIDE = "EVALMILL_SOAK_HAS_OWN_MOUNTS"


def enter_own_mounts() -> None:
    """Starts this program anew in a mount namespace, unless it is in one already."""
    if not os.environ.get(_INSIDE):
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvpe("unshare", [*unshare, *sys.orig_argv], {**os.environ, _INSIDE: "1"})


class SmallDisk:
    def __init__(self, folder: Path, megabytes: int) -> None:
        assert os.environ.get(_INSIDE)
        folder.mkdir()
        options = f"size={megabytes}m"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
        self._filler = folder / "filler"

    def fill(self) -> None:
        """Takes all that is free at this moment."""
        with self._filler.open("ab") as file:
            while free := (room := os.fstatvfs(file.fileno())).f_bavail * room.f_frsize:
                try:
                    os.posix_fallocate(file.fileno(), self._filler.stat().st_size, free)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise

    def free(self) -> None:
        self._filler.unlink()
