"""The `evalmill` command."""

import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

from evalmill_cli import commands
from evalmill_cli.terminal import plain, stderr


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evalmill {version('evalmill')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Evaluate code models, with error bars, with and without self-repair."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()()
    except Exception as error:
        from evalmill.errors import EvalmillError, InputError
        from evalmill_sandbox.errors import SandboxError

        if not isinstance(error, EvalmillError | SandboxError | OSError):
            raise
        stderr.print(plain(f"error: {error}"), style="red", soft_wrap=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
