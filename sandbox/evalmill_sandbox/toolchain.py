"""A toolchain: what a language's environment holds, and how it builds and runs a program."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    """`build` and `run` are shell commands, which find the environment's folder in `$TOOLCHAIN`.

    `conda` pins its packages. Each of `debian` is a file of Debian's pool with its SHA-256, and is
    unpacked into `debian`. Then the script `setup.sh` of the folder `setup` runs once in the
    environment's folder, to make what all builds share. It finds its own folder in `$SETUP`.

    `build` runs among a program's files, and leaves in `out` what `run` then finds in `$PROGRAM`.
    A `warm` one stays for the next program. It prints a line when it is ready, and for each folder
    that it reads it builds there, writes its complaints to `errors` and prints an exit status.
    An `interpreted` program runs from its own files, and is built only to learn why it failed.

    Raise `version` when a program could get another result from the same packages.
    """

    conda: tuple[str, ...]
    build: str
    run: str
    debian: tuple[tuple[str, str], ...] = ()
    setup: Path | None = None
    warm: bool = False
    interpreted: bool = False
    version: int = 1

    @property
    def identity(self) -> list[object]:
        """Its part of a sandbox's fingerprint."""
        return [self.version, self.conda, self.debian]

    @property
    def recipe(self) -> list[object]:
        """All that its folder is made from."""
        files = (
            sorted(each for each in self.setup.iterdir() if each.is_file()) if self.setup else []
        )
        texts = json.dumps({each.name: each.read_bytes().hex() for each in files})
        return [self.conda, self.debian, hashlib.sha256(texts.encode()).hexdigest()]
