"""The kinds of panel. None can be made without a description and a unit."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from grafana_foundation_sdk.builders import barchart, bargauge, common, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = choices.DataSourceRef(type_val="prometheus", uid="evalmill-prometheus")

Panel = stat.Panel | timeseries.Panel | bargauge.Panel | barchart.Panel
# PromQL, by the legend of its series.
Queries = Mapping[str, str]
_P = TypeVar("_P", stat.Panel, timeseries.Panel, bargauge.Panel, barchart.Panel)


def number(
    title: str,
    about: str,
    unit: str,
    queries: str | Queries,
    *,
    bad_from: float | None = None,
    words: Sequence[tuple[str, str]] = (),
    missing: str = "–",
) -> stat.Panel:
    """The present value. It is red from `bad_from`, or shown as the (word, colour) at its index."""
    if isinstance(queries, str):
        queries = {title: queries}
    steps = [models.Threshold(None, "text")]
    if bad_from is not None:
        steps = [models.Threshold(None, "green"), models.Threshold(bad_from, "red")]
    panel = (
        _fill(stat.Panel(), title, about, unit, queries, now=True)
        .height(4)
        .no_value(missing)
        .graph_mode(choices.BigValueGraphMode.NONE)
        .color_mode(choices.BigValueColorMode.VALUE)
        .reduce_options(_last())
        .thresholds(ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    )
    if words:
        shown = {
            str(value): models.ValueMappingResult(text=word, color=colour)
            for value, (word, colour) in enumerate(words)
        }
        panel.mappings([models.ValueMap(shown)])
    return panel


def bars(
    title: str, about: str, unit: str, label: str, query: str, *, in_order: bool = False
) -> bargauge.Panel:
    """The present value for each `label`. Only a range query comes back `in_order` of label."""
    return (
        _fill(bargauge.Panel(), title, about, unit, {"{{" + label + "}}": query}, now=not in_order)
        .height(8)
        .min(0)
        .orientation(choices.VizOrientation.HORIZONTAL)
        .display_mode(choices.BarGaugeDisplayMode.BASIC)
        .reduce_options(_last())
        # Otherwise a bar that is alone has no name.
        .display_name("${__field.labels." + label + "}")
        .color_scheme(FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
    )


def signed_bars(title: str, about: str, unit: str, label: str, query: str) -> barchart.Panel:
    """Like `bars`, but to either side of zero. A gauge's bars all grow from its left edge."""
    return (
        _fill(barchart.Panel(), title, about, unit, {title: query}, now=True)
        .height(8)
        .x_field(label)
        .orientation(choices.VizOrientation.HORIZONTAL)
        .axis_centered_zero(True)
        .show_value(choices.VisibilityMode.ALWAYS)
        .fill_opacity(80)
        .legend(common.VizLegendOptions().show_legend(False))
        .color_scheme(FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
    )


def lines(
    title: str, about: str, unit: str, queries: Queries, *, stacked: bool = False, log: bool = False
) -> timeseries.Panel:
    panel = (
        _fill(timeseries.Panel(), title, about, unit, queries, now=False)
        .height(8)
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI))
    )
    if stacked:
        panel.stacking(common.StackingConfig().mode(choices.StackingMode.NORMAL)).fill_opacity(40)
    if log:
        scale = common.ScaleDistributionConfig().type(choices.ScaleDistribution.LOG).log(10)
        return panel.scale_distribution(scale)
    return panel.min(0).axis_soft_max(1) if unit == "percentunit" else panel.min(0)


def _fill(panel: _P, title: str, about: str, unit: str, queries: Queries, *, now: bool) -> _P:
    panel.title(title).description(about).unit(unit).datasource(SOURCE)
    for index, (legend, expression) in enumerate(queries.items()):
        query = prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + index))
        query.expr(expression).legend_format(legend)
        if isinstance(panel, barchart.Panel):
            # It takes its bars from the rows of one table.
            query.format(PromQueryFormat.TABLE)
        panel.with_target(query.instant() if now else query.range())
    return panel


def explain_empty_graphs(lines: Sequence[Sequence[Panel]], words: str) -> Sequence[Sequence[Panel]]:
    """Grafana shows `words` in place of "No data"."""
    for line in lines:
        for panel in line:
            if isinstance(panel, timeseries.Panel):
                panel.no_value(words)
    return lines


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])
