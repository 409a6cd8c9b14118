"""`evalmill import`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command("import", rich_help_panel="Results")(import_results)


def import_results(
    results: Annotated[
        list[Path],
        typer.Argument(help="EvalPlus results files. Each becomes a cell.", show_default=False),
    ],
    out: Annotated[Path, typer.Option(help="The sweep file to write.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Read EvalPlus's verdicts into a sweep file, to report and compare them."""
    from evalmill_cli.exchange import importing
    from evalmill_cli.report import print_report

    importing.import_results(results, out)
    print_report(out, as_json=as_json)
