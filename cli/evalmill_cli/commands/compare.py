"""The command that pairs cells, and gates a candidate on them."""

from typing import Annotated

import typer

from evalmill_cli.commands.options import AsJson, AsMarkdown, Url
from evalmill_cli.terminal import print_json, say, warn

_GATE = "The gate: status 0 if B passes, 5 if it fails, 3 if undecided"


def compare(
    a: Annotated[
        str,
        typer.Argument(
            help="The reference: a file or a cluster's sweep, with :LABEL for one model or cell.",
            show_default=False,
        ),
    ],
    b: Annotated[
        str | None,
        typer.Argument(help="What is judged against it.", show_default="the other cells of A"),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="After the table, give every figure of every pair.")
    ] = False,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Where there was repair, compare the first attempts.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Fail on any detectable loss.", rich_help_panel=_GATE),
    ] = False,
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="LOSS",
            help="Allow this loss of pass@1, such as 0.02, and pass only if more is ruled out.",
            show_default=False,
            rich_help_panel=_GATE,
        ),
    ] = None,
    min_coverage: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="The share of A's problems, and of their runs, that must be there.",
            show_default="1",
            rich_help_panel=_GATE,
        ),
    ] = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    url: Url = None,
) -> None:
    """Pair two models or sweeps on their common problems, and gate on the difference."""
    from evalmill.analysis.as_json import comparisons_json
    from evalmill.analysis.comparison import compare_pairs
    from evalmill.analysis.gate import Demands, judge
    from evalmill.analysis.pairing import pair_cells
    from evalmill.report.comparisons import comparisons_document, gate_blocks
    from evalmill_cli.cluster.named_sweeps import named_sweeps
    from evalmill_cli.output.documents import choose_printer, one_line

    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    demands = Demands(max_drop, 1.0 if min_coverage is None else min_coverage)
    gated = fail_if_worse or max_drop is not None or min_coverage is not None
    with named_sweeps(url) as sweeps:
        pairing = pair_cells(sweeps.cells(a), None if b is None else sweeps.cells(b))
    if not gated:
        pairing.require_pairs()
    comparisons = compare_pairs(pairing.pairs, "baseline" if baseline else "harness")
    gate = judge(comparisons, pairing.gaps, demands) if gated else None
    if as_json:
        print_json(comparisons_json(comparisons, pairing.unpaired, gate))
    else:
        opening = gate_blocks(gate) if gate and as_markdown else ()
        print_blocks([*opening, *comparisons_document(comparisons, details=details)])
    if names := [each.name for each in pairing.unpaired]:
        were, them = ("was", "it") if len(names) == 1 else ("were", "them")
        warn(
            f"{one_line(', '.join(names))} {were} not compared: "
            f"no cell pairs with {them} on a finished problem."
        )
    if gate:
        for block in gate_blocks(gate):
            say(one_line(block.text))
        raise typer.Exit(gate.status)
