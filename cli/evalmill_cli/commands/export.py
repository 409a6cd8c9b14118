"""`evalmill export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    parquet = "parquet"
    evalplus_samples = "evalplus-samples"
    evalplus_results = "evalplus-results"


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Results")(export)


def export(
    file: Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)],
    out: Annotated[
        Path | None, typer.Option(help="The file to write.", show_default="standard output")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="jsonl, csv or parquet: a row an attempt. evalplus-samples or evalplus-results: "
            "an answer a run.",
            show_default="the ending of --out, or jsonl",
        ),
    ] = None,
    cell: Annotated[str | None, typer.Option(help="Only this cell: its label or number.")] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="In EvalPlus's formats, take the first attempts.")
    ] = False,
) -> None:
    """Write a sweep's attempts as a table, or its answers for EvalPlus."""
    from evalmill_cli.exchange import exporting

    exporting.export(
        file, out, form.value if form else None, cell, "baseline" if baseline else "harness"
    )
