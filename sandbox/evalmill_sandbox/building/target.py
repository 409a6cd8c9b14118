"""The Python and the machine that a folder is built for, which need not be this process's."""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Target:
    """`python` is a version such as "3.11". `linux` means one with the GNU C library."""

    python: str
    machine: str
    linux: bool = True

    @classmethod
    def here(cls) -> "Target":
        python = "{}.{}".format(*sys.version_info)
        return cls(python, os.uname().machine, platform.libc_ver()[0] == "glibc")

    @property
    def site_packages(self) -> str:
        return f"lib/python{self.python}/site-packages"


def base_interpreter() -> Path:
    """This process's Python, outside any virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()
