"""The commands that go with the library."""

from pathlib import Path
from typing import Annotated

import typer

from evalmill.errors import InputError


def graph() -> None:
    """Print the harness's state machine as a Mermaid diagram."""
    from evalmill.loop.graph import GRAPH

    print(GRAPH.render())


def review(
    file: Annotated[Path, typer.Argument(help="A run's checkpoint.", show_default=False)],
    accept: Annotated[bool, typer.Option("--accept", help="Take the answer as it is.")] = False,
    edit: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the text of FILE as the answer (- for stdin)."),
    ] = None,
    retry: Annotated[
        str | None, typer.Option(metavar="NOTE", help="Ask for one more attempt, with this note.")
    ] = None,
    reject: Annotated[
        str | None, typer.Option(metavar="REASON", help="End the run with no answer.")
    ] = None,
    attempt: Annotated[
        int | None, typer.Option(help="The attempt to act on.", show_default="the best")
    ] = None,
    review_id: Annotated[
        str | None, typer.Option("--id", help="Which review, where several wait.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Who decides.", show_default="your user name")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List the reviews as JSON.")] = False,
) -> None:
    """Show the attempts of a run that waits for a person, and take the decision."""
    from evalmill_cli.review import decisions, display

    flags = {"accept": "" if accept else None, "edit": edit, "retry": retry, "reject": reject}
    given = [(action, str(value)) for action, value in flags.items() if value is not None]
    if len(given) + as_json > 1:
        raise InputError("Give only one of --accept, --edit, --retry, --reject and --json.")
    if attempt is not None and (not given or reject is not None):
        raise InputError("--attempt goes with --accept, --edit or --retry.")
    reviews = display.waiting_in(file, review_id)
    if given:
        decisions.by_flag(file, reviews, *given[0], attempt=attempt, by=by)
    elif as_json:
        display.print_as_json(reviews)
    else:
        decisions.by_asking(file, reviews, by=by)
