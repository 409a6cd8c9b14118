"""A dashboard's menus, and the values that it works out for its links."""

from grafana_foundation_sdk.builders.dashboard import QueryVariable
from grafana_foundation_sdk.models import dashboard as models

from dashboards.panels import SOURCE


def menu(name: str, label: str, query: str, *, several: bool) -> QueryVariable:
    """The values of the query's one label. Of `several` all are chosen, and else the greatest."""
    ranked = query if several else f"sort_desc({query})"
    made = _variable(name, ranked, f'/^\\{{{label}="(.*)"\\}} /').label(name.capitalize())
    if several:
        everything = models.VariableOption(text="All", value="$__all")
        made.multi(True).include_all(True).all_value(".*").current(everything)
        made.sort(models.VariableSort.ALPHABETICAL_ASC)
    return made


def moment(name: str, seconds: str) -> QueryVariable:
    """A time, in the milliseconds that Grafana's addresses take."""
    made = _variable(name, f"round(1000 * ({seconds}))", r"/\} (\d+) /")
    made.build().skip_url_sync = True
    return made.hide(models.VariableHide.HIDE_VARIABLE)


def _variable(name: str, query: str, pattern: str) -> QueryVariable:
    """Grafana matches `pattern` against a line for each series: {label="value"} VALUE TIME."""
    # `label_values` would see only the time on show, and has no order but the alphabet's.
    query = f"query_result({query})"
    return (
        QueryVariable(name)
        .datasource(SOURCE)
        .query(query)
        .definition(query)
        .regex(pattern)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.DISABLED)
    )
