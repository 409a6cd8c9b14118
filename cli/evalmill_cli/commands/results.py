"""The commands that read a sweep's results, or write them to a file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalmill.errors import InputError
from evalmill_cli.commands.options import AsJson, Url
from evalmill_cli.terminal import print_json, say, warn

SweepFile = Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)]
AnySweep = Annotated[
    str,
    typer.Argument(help="A sweep file, or a cluster's sweep by id or name.", show_default=False),
]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown.")]
OneCell = Annotated[str | None, typer.Option(help="Only this cell: its label or number.")]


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


def compare(
    a: Annotated[
        str,
        typer.Argument(
            help="The reference: a file or a cluster's sweep, with :CELL for one cell.",
            show_default=False,
        ),
    ],
    b: Annotated[
        str | None,
        typer.Argument(help="What is judged against it.", show_default="the other cells of A"),
    ] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Compare first attempts, not the harness's answers.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help="Exit with 5 if B is detectably worse on plus tests, else 3 if runs are missing.",
        ),
    ] = False,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    url: Url = None,
) -> None:
    """Pair two cells or sweeps on their common problems."""
    from evalmill.analysis.as_json import comparisons_json
    from evalmill.analysis.comparison import compare_pairs
    from evalmill.report.comparisons import comparisons_document
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output.documents import choose_printer
    from evalmill_cli.output.reports import gate_status

    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    with named_sweeps(url) as sweeps:
        pairs, unpaired = sweeps.pair_up(a, b)
    comparisons = compare_pairs(pairs, "baseline" if baseline else "harness")
    if as_json:
        print_json(comparisons_json(comparisons, unpaired))
    else:
        print_blocks(comparisons_document(comparisons))
    for contender in unpaired:
        warn(f"{contender.name} was not compared: no cell pairs with it on a finished problem.")
    if fail_if_worse:
        raise typer.Exit(gate_status(comparisons, unpaired))


def show(
    file: AnySweep,
    problem: Annotated[
        str, typer.Argument(help="Such as HumanEval/53, or just 53.", show_default=False)
    ],
    cell: OneCell = None,
    sample: Annotated[
        list[int] | None,
        typer.Option(
            help="Trace this sample. May be repeated.",
            show_default="one that was repaired, else one that is wrong",
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Trace every sample.")] = False,
    thinking: Annotated[bool, typer.Option("--thinking", help="Print the thinking too.")] = False,
    url: Url = None,
) -> None:
    """Trace a problem's runs: each attempt's prompt, reply, verdict and diff."""
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output import traces

    with named_sweeps(url) as sweeps:
        traces.show(sweeps.file(file), problem, cell, sample or (), every, thinking)


def share(
    sweep: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID]", help="A sweep's id or name.", show_default="the list of sweeps"
        ),
    ] = None,
    url: Url = None,
) -> None:
    """Print a link to a sweep's live report, with a token that can only read."""
    from evalmill_cli.cluster.links import link_to

    print(link_to(sweep, url))


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    parquet = "parquet"
    evalplus_samples = "evalplus-samples"
    evalplus_results = "evalplus-results"
    livecodebench_results = "livecodebench-results"
    bigcodebench_results = "bigcodebench-results"


def export(
    file: SweepFile,
    out: Annotated[
        Path | None, typer.Option(help="The file to write.", show_default="standard output")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="jsonl, csv or parquet: a row an attempt. evalplus-samples, evalplus-results, "
            "livecodebench-results or bigcodebench-results: an answer a run.",
            show_default="the ending of --out, or jsonl",
        ),
    ] = None,
    cell: OneCell = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="For another grader, take the first attempts.")
    ] = False,
) -> None:
    """Write a sweep's attempts as a table, or its answers in another grader's format."""
    from evalmill_cli.exchange import exporter

    exporter.export(
        file, out, form.value if form else None, cell, "baseline" if baseline else "harness"
    )


def import_(
    results: Annotated[
        list[Path],
        typer.Argument(
            help="Results files of EvalPlus, LiveCodeBench or BigCodeBench. Each is a cell.",
            show_default=False,
        ),
    ],
    out: Annotated[Path, typer.Option(help="The sweep file to write.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Read another grader's verdicts into a sweep file, to report and compare them."""
    from evalmill_cli.exchange import importer
    from evalmill_cli.output.reports import print_report

    importer.import_results(results, out)
    print_report(out, as_json=as_json)
