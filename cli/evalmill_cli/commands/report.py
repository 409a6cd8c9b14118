"""`evalmill report`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Results")(report)


def report(
    file: Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Say what a sweep found, and whether repair beat asking again."""
    from evalmill_cli.report import print_report

    print_report(file, as_json=as_json)
