"""A dashboard from its rows of panels."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, QueryVariable, Row
from grafana_foundation_sdk.models import dashboard as models

from dashboards.panels import Panel

_COLUMNS = 24


def dashboard(
    title: str,
    about: str,
    rows: Mapping[str, Sequence[Sequence[Panel]]],
    variables: Sequence[QueryVariable] = (),
    links: Sequence[DashboardLink] = (),
) -> models.Dashboard:
    """`rows` has lines of panels under each heading. The panels of a line share its width."""
    others = DashboardLink("evalmill").type(models.DashboardLinkType.DASHBOARDS).tags(["evalmill"])
    board = (
        Dashboard(title)
        .uid(f"evalmill-{title.lower()}")
        .description(about)
        .tags(["evalmill"])
        .readonly()
        .refresh("10s")
        .time("now-1h", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
    )
    for link in (*links, others.keep_time(True)):
        # The SDK's default would fold the links into a menu.
        link.build().placement = None  # type: ignore[assignment]
        board.link(link)
    for each in variables:
        board.with_variable(each)
    for heading, its_lines in rows.items():
        board.with_row(Row(heading))
        for line in its_lines:
            for panel in line:
                board.with_panel(panel.span(_COLUMNS // len(line)))
    built = board.build()
    for number, placed in enumerate(built.panels or (), 1):
        placed.id_val = number
    return built
