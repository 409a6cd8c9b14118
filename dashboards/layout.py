"""A dashboard from its rows of panels."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, QueryVariable, Row
from grafana_foundation_sdk.models import dashboard as models

from dashboards.panels import SOURCE, Panel

_COLUMNS = 24


def dashboard(
    title: str,
    about: str,
    rows: Mapping[str, Sequence[Sequence[Panel]]],
    variables: Sequence[QueryVariable] = (),
) -> models.Dashboard:
    """`rows` has lines of panels under each heading. The panels of a line share its width."""
    others = DashboardLink("evalmill").type(models.DashboardLinkType.DASHBOARDS).tags(["evalmill"])
    # The SDK's default would fold the links into a menu.
    others.build().placement = None  # type: ignore[assignment]
    board = (
        Dashboard(title)
        .uid(f"evalmill-{title.lower()}")
        .description(about)
        .tags(["evalmill"])
        .readonly()
        .refresh("10s")
        .time("now-1h", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
    )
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


def variable(name: str, series: str, label: str, *, several: bool) -> QueryVariable:
    """A menu of the values that `label` has in the time on show."""
    query = f"label_values({series}, {label})"
    menu = (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )
    if several:
        everything = models.VariableOption(text="All", value="$__all")
        menu.multi(True).include_all(True).all_value(".*").current(everything)
    return menu
