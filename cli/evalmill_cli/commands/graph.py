"""`evalmill graph`."""

import typer


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Library")(graph)


def graph() -> None:
    """Print the harness's state machine as a Mermaid diagram."""
    from evalmill.graph import GRAPH

    print(GRAPH.render())
