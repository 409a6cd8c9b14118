"""The command that says what sweeps found."""

from pathlib import Path
from typing import Annotated

import typer

from evalmill.errors import InputError
from evalmill_cli.commands.options import AnySweep, AsJson, AsMarkdown, Url
from evalmill_cli.terminal import print_json, say


def report(
    file: AnySweep,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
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
    url: Url = None,
) -> None:
    """Say what a sweep found, and whether repair beat asking again."""
    from evalmill.analysis.as_json import summary_json
    from evalmill.analysis.summary import summarise_file
    from evalmill.report.layout import report_document
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output.documents import choose_printer

    ks = _whole_numbers(k or [])
    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    if html:
        from evalmill.report.page import write_page
        from evalmill.sweepfile import SweepReader
        from evalmill_cli.output.destination import destination

        with (
            named_sweeps(url) as sweeps,
            SweepReader(sweeps.file(file)) as reader,
            destination(html, "--html") as page,
        ):
            summary = write_page(reader, page, ks)
        if html.is_file():
            say(f"Wrote {html} ({html.stat().st_size / 1e6:.1f} MB).")
        if not (as_json or as_markdown):
            return
    else:
        with named_sweeps(url) as sweeps:
            summary = summarise_file(sweeps.file(file), ks)
    if as_json:
        print_json(summary_json(summary))
    else:
        print_blocks(report_document(summary))


def _whole_numbers(given: list[str]) -> list[int]:
    try:
        return [int(word) for text in given for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--k takes whole numbers, as in --k 1,5, not {given}.") from None
