"""A toolchain: what a language's environment holds, and how it builds and runs a program."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    """Every command is a line of shell, with the environment's folder in `$TOOLCHAIN`.

    `conda` pins its packages. Each of `debian` is a file of Debian's pool and its SHA-256, and is
    unpacked into `debian`. The `setup` folder's `setup.sh` then runs once in the environment's
    folder, with its own folder in `$SETUP`, to make what builds share.

    `build` runs among a program's files, and leaves in `out` what `run` needs. With a `server` it
    is not a command but a line for that process, which stays warm: it reads a folder and that line
    from its input, builds there, writes its complaints to `errors`, and prints an exit status.
    An `interpreted` program is run from its files, and built only to learn why it failed.
    Raise `version` when a program could get another result from the same packages.
    """

    conda: tuple[str, ...]
    build: str
    run: str
    debian: tuple[tuple[str, str], ...] = ()
    setup: Path | None = None
    server: str = ""
    interpreted: bool = False
    version: int = 1
