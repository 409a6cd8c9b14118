"""`evalmill show`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Results")(show)


def show(
    file: Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)],
    problem: Annotated[
        str, typer.Argument(help="Such as HumanEval/53, or just 53.", show_default=False)
    ],
    cell: Annotated[str | None, typer.Option(help="Only this cell: its label or number.")] = None,
    sample: Annotated[
        list[int] | None,
        typer.Option(
            help="Trace this sample. May be repeated.",
            show_default="one that was repaired, else one that is wrong",
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Trace every sample.")] = False,
) -> None:
    """Trace a problem's runs: each attempt's prompt, reply, verdict and diff."""
    from evalmill_cli.trace import showing

    showing.show(file, problem, cell, sample or (), every)
