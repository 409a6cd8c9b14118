"""The commands that read a sweep's results, or write them to a file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalmill_cli.commands.options import AnySweep, AsJson, Url

SweepFile = Annotated[Path, typer.Argument(help="A sweep file.", show_default=False)]
OneCell = Annotated[str | None, typer.Option(help="Only this cell: its label or number.")]


def show(
    file: AnySweep,
    problem: Annotated[
        str, typer.Argument(help="Such as HumanEval/53, or just 53.", show_default=False)
    ],
    cell: Annotated[
        str | None, typer.Option(help="Only this model or cell: its label, or a cell's number.")
    ] = None,
    sample: Annotated[
        list[int] | None,
        typer.Option(
            help="Trace this sample. May be repeated.",
            show_default="the most telling one",
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Trace every sample.")] = False,
    thinking: Annotated[bool, typer.Option("--thinking", help="Print the thinking too.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Print every candidate, and all of each long call.")
    ] = False,
    url: Url = None,
) -> None:
    """Trace a problem's runs: their prompts, replies and verdicts."""
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output import traces
    from evalmill_cli.output.run_trace import Unfolded

    with named_sweeps(url) as sweeps:
        traces.show(sweeps.file(file), problem, cell, sample or (), every, Unfolded(thinking, full))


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
    calls: Annotated[
        bool,
        typer.Option(
            "--calls", help="A row for each model call that is no attempt, such as a reflection."
        ),
    ] = False,
) -> None:
    """Write a sweep's attempts as a table, or its answers in another grader's format."""
    from evalmill_cli.exchange import exporter

    exporter.export(
        file, out, form.value if form else None, cell, "baseline" if baseline else "harness", calls
    )


def import_(
    results: Annotated[
        list[Path],
        typer.Argument(
            help="Results of EvalPlus, LiveCodeBench or BigCodeBench, samples of "
            "lm-evaluation-harness, or logs of Inspect. Each is a cell.",
            show_default=False,
        ),
    ],
    out: Annotated[Path, typer.Option(help="The sweep file to write.", show_default=False)],
    as_json: AsJson = False,
    label: Annotated[
        list[str] | None,
        typer.Option(
            help="The model's name in reports. Give one for all the files, or one for each.",
            show_default="the model that a file records, or the file's name",
        ),
    ] = None,
    step: Annotated[
        list[int] | None,
        typer.Option(
            min=0, max=2**63 - 1, help="The training step. One for all the files, or one for each."
        ),
    ] = None,
) -> None:
    """Read another grader's verdicts into a sweep file, to report and compare them."""
    from evalmill_cli.exchange import importer
    from evalmill_cli.output.reports import print_report

    importer.import_results(results, out, label or (), step or ())
    print_report(out, as_json=as_json)
