"""`evalmill compare`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Results")(compare)


def compare(
    a: Annotated[
        str, typer.Argument(help="The reference: FILE, or FILE:CELL.", show_default=False)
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
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
) -> None:
    """Pair two cells or sweep files on their common problems."""
    from evalmill_cli.compare.comparison import compare_pairs
    from evalmill_cli.compare.gate import gate_status
    from evalmill_cli.compare.pairing import pair_up
    from evalmill_cli.compare.showing import comparisons_document, comparisons_json
    from evalmill_cli.report.as_text import choose_printer
    from evalmill_cli.terminal import print_json, warn

    print_blocks = choose_printer(as_json=as_json, as_markdown=as_markdown)
    pairs, unpaired = pair_up(a, b)
    comparisons = compare_pairs(pairs, "baseline" if baseline else "harness")
    if as_json:
        print_json(comparisons_json(comparisons, unpaired))
    else:
        print_blocks(comparisons_document(comparisons))
    for contender in unpaired:
        warn(f"{contender.name} was not compared: no cell pairs with it on a finished problem.")
    if fail_if_worse:
        raise typer.Exit(gate_status(comparisons, unpaired))
