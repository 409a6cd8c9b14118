"""The command that says what sweeps found."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalmill.errors import InputError
from evalmill_cli.commands.options import AsJson, AsMarkdown, Track, Url
from evalmill_cli.terminal import print_json, say

if TYPE_CHECKING:
    from evalmill_cli.output.sweeps_report import SweepsReport


def report(
    file: Annotated[
        list[str],
        typer.Argument(help="Sweep files, or a cluster's ids or names.", show_default=False),
    ],
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    html: Annotated[
        Path | None, typer.Option(help="Write one page with the table, curves and runs' traces.")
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
    by: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="Slice the scores by a tag, such as difficulty or month."),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="After the table, give every figure of every cell.")
    ] = False,
    track: Track = None,
    url: Url = None,
) -> None:
    """Rank the models of any number of sweeps, and say which to choose."""
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output.documents import choose_printer
    from evalmill_cli.output.sweeps_report import SweepsReport
    from evalmill_cli.tracking import sending

    trackers = sending.checked(track)
    ks = _whole_numbers(k or [])
    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    with named_sweeps(url) as sweeps:
        found = SweepsReport(sweeps.files(file), ks, by, details=details or bool(ks))
        if html:
            _write_page(found, html)
        if as_json:
            print_json(found.as_json())
        elif as_markdown or not html:
            print_blocks(found.document())
        sending.track(trackers, lambda: found.cells, [*file, *(["--url", url] if url else [])])


def _write_page(found: "SweepsReport", html: Path) -> None:
    from evalmill.report.page import write_page
    from evalmill_cli.output.destination import destination

    with destination(html, "--html") as page:
        left_out = write_page(found.files, page, found.ks, found.by)
    if html.is_file():
        say(f"Wrote {html} ({html.stat().st_size / 1e6:.1f} MB).")
    if left_out:
        say(left_out)


def _whole_numbers(given: list[str]) -> list[int]:
    try:
        return [int(word) for text in given for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--k takes whole numbers, as in --k 1,5, not {given}.") from None
