"""The command that pairs cells, and gates a candidate on them."""

from typing import Annotated

import typer

from evalmill_cli.commands.options import AsJson, AsMarkdown, Url
from evalmill_cli.terminal import print_json, warn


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
