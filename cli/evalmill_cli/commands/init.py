"""`evalmill init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evalmill.errors import InputError
from evalmill_cli.commands.sweep_flags import SweepFlags, with_sweep_flags
from evalmill_cli.terminal import say


@with_sweep_flags
def init(
    flags: SweepFlags,
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("sweep.toml"),
) -> None:
    """Write a commented sweep TOML, with what the flags say. It never overwrites."""
    from evalmill_scheduler.spec.template import sweep_text

    text = sweep_text(flags.overrides(), path.parent)
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        raise InputError(
            f"{path} already exists, and was left as it is. Name another: evalmill init other.toml"
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another.") from None
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()
        raise
    say(f"Wrote {path}. Edit it, then: {shlex.join(['evalmill', 'run', str(path)])}")
