"""`evalmill report`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Results")(report)


def report(
    file: Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    html: Annotated[
        Path | None, typer.Option(help="Write one page with the charts and every run's trace.")
    ] = None,
    k: Annotated[
        list[str] | None,
        typer.Option(
            "--k",
            "-k",
            metavar="K,…",
            help="The k of pass@k, such as 1,3,8.",
            show_default="1,2,5,10,20,100 where they fit",
        ),
    ] = None,
) -> None:
    """Say what a sweep found, and whether repair beat asking again."""
    from evalmill_cli.report.as_json import summary_json
    from evalmill_cli.report.as_text import choose_printer
    from evalmill_cli.report.layout import report_document
    from evalmill_cli.report.summary import summarise_file
    from evalmill_cli.terminal import print_json

    ks = _whole_numbers(k or [])
    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    if html:
        from evalmill_cli.page import write_page

        summary = write_page(file, html, ks)
        if not (as_json or as_markdown):
            return
    else:
        summary = summarise_file(file, ks)
    if as_json:
        print_json(summary_json(summary))
    else:
        print_blocks(report_document(summary))


def _whole_numbers(given: list[str]) -> list[int]:
    from evalmill.errors import InputError

    try:
        return [int(word) for text in given for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--k takes whole numbers, as in --k 1,5, not {given}.") from None
