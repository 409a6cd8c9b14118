"""One sweep: how far it is, what it scores, what it costs and what failed."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.models.dashboard import Dashboard, DashboardLinkType

from dashboards.layout import dashboard
from dashboards.panels import Panel, bars, explain_empty_graphs, lines, number, signed_bars
from dashboards.promql import per_second, total
from dashboards.variables import menu, moment

_SWEEP = 'sweep="$sweep"'
_MODEL = f'{_SWEEP}, model=~"$model"'
# In effect, for as long as Prometheus keeps its data.
_EVER = "[1y]"
_AGE = f"max_over_time(evalmill_sweep_age_seconds{{{_SWEEP}}}{_EVER})"
_ITS_TIME = "When it ran"
_STATES = {"running": "green", "paused": "orange", "cancelled": "red", "finished": "blue"}


def build() -> Dashboard:
    created = "evalmill_sweep_created_timestamp_seconds"
    # Sweeps that version 0.1 ran have no such time, and come last.
    sweeps = (
        f"max by (sweep) (last_over_time({created}{_EVER})) or "
        f'0 * max by (sweep) (last_over_time(evalmill_sweep_state{{state="running"}}{_EVER}))'
    )
    models = f"max by (model) (last_over_time(evalmill_tokens_total{{{_SWEEP}}}{_EVER}))"
    began = f"max(last_over_time({created}{{{_SWEEP}}}{_EVER}))"
    its_time = DashboardLink(_ITS_TIME).type(DashboardLinkType.LINK).icon("dashboard")
    rows = {"Progress": _progress(), "Results": _results(), "Spend": _spend()}
    elsewhen = f'Nothing in the time on show. For an ended sweep, follow "{_ITS_TIME}" at the top.'
    return dashboard(
        "Sweep",
        "One sweep, at first the newest. An ended one keeps its last figures.",
        {heading: explain_empty_graphs(its, elsewhen) for heading, its in rows.items()},
        [
            menu("sweep", "sweep", sweeps, several=False),
            menu("model", "model", models, several=True),
            moment("began", began),
            moment("ended", f"{began} + max({_AGE})"),
        ],
        [its_time.url("/d/evalmill-sweep?from=${began}&to=${ended}").include_vars(True)],
    )


def _series(name: str, also: str = "", chosen: str = _MODEL) -> str:
    return f"evalmill_{name}{{{chosen}{also and ', '}{also}}}"


def _last(name: str, also: str = "", chosen: str = _MODEL) -> str:
    """An ended sweep's series go away. Of a scheduler that moved, only the last place counts."""
    last = f"last_over_time({_series(name, also, chosen)}{_EVER})"
    return f"max without (instance) ({last} unless on (instance) {_AGE} < scalar(max({_AGE})))"


def _progress() -> list[list[Panel]]:
    state = " + ".join(
        f"{code} * " + total(_last("sweep_state", f'state="{name}"', _SWEEP))
        for code, name in enumerate(_STATES)
    )
    left = _series("sweep_time_left_seconds", chosen=_SWEEP)
    finished = total(_last("sweep_state", 'state="finished"', _SWEEP))
    done = total(_last("sweep_runs", 'state="done"'))
    return [
        [
            number(
                "State",
                "`evalmill status` says why a sweep is paused, or running but not moving.",
                "none",
                state,
                words=list(_STATES.items()),
            ),
            number(
                "Done",
                "The share of the runs that have a result. A failed run has none.",
                "percentunit",
                f"{done} / {total(_last('sweep_runs'))}",
            ),
            number(
                "Time left",
                "For the whole sweep, at the last minute's pace. Unknown while nothing moves.",
                "dtdurations",
                f"max({left}) or 0 * ({finished} == 1)",
                missing="unknown",
            ),
            number(
                "Failed shards",
                "Shards with a run that the cluster could not finish. `evalmill rerun` goes on "
                "with them. A wrong answer is no failure.",
                "none",
                total(_last("sweep_failed_shards")),
                bad_from=1,
            ),
        ],
        [
            lines(
                "Runs by state",
                "Running includes the runs in the queue.",
                "none",
                {"{{state}}": total(_series("sweep_runs"), "state")},
                stacked=True,
            ),
            bars(
                "Failed runs by cause",
                "For the whole sweep. They are missing from the scores, not counted as wrong.",
                "none",
                "cause",
                total(_last("sweep_failed_runs", chosen=_SWEEP), "cause"),
            ),
        ],
    ]


def _results() -> list[list[Panel]]:
    def arm(name: str) -> str:
        return total(_last("sweep_pass_ratio", f'arm="{name}"'), "cell")

    finished = total(_last("runs_total", 'outcome!="failed"'), "outcome")
    # The counter would still hold the failures that a rerun has mended.
    failed = total(_last("sweep_runs", 'state="failed"'))
    return [
        [
            lines(
                "Baseline against harness",
                "pass@1 on the plus tests so far, for each cell. The baseline is each run's first "
                "attempt. Early figures rest on few problems: `evalmill report` has intervals.",
                "percentunit",
                {"{{cell}} {{arm}}": f"max by (cell, arm) ({_series('sweep_pass_ratio')})"},
            ),
            signed_bars(
                "What the harness adds",
                "Its pass@1 less the baseline's, for each cell. It can be below zero.",
                "suffix: points",
                "cell",
                f"100 * ({arm('harness')} - {arm('baseline')})",
            ).decimals(1),
            bars(
                "Warnings",
                "Replies that point to a fault of the set-up, and not of the model. "
                "`evalmill status` gives the fix.",
                "none",
                "code",
                total(_last("sweep_warnings"), "code"),
            ),
        ],
        [
            bars(
                "Outcomes",
                "first_try and repaired passed the harness's own checks, at once or later; the "
                "plus tests may still fail them. degraded ran out of attempts or budget.",
                "none",
                "outcome",
                f'{finished} or label_replace({failed}, "outcome", "failed", "", "")',
            ),
            bars(
                "Verdicts by kind",
                "Every attempt of the finished runs, graded on the base and plus tests.",
                "none",
                "kind",
                f"sort_desc({total(_last('verdicts_total'), 'kind')})",
            ),
            bars(
                "Attempts a run",
                "Finished runs, by the number of attempts that they made.",
                "none",
                "attempts",
                total(_last("runs_by_attempts_total"), "attempts"),
                in_order=True,
            ),
        ],
    ]


def _spend() -> list[list[Panel]]:
    return [
        [
            number(
                "Tokens",
                "As the servers reported them, for every recorded reply, judges' included.",
                "short",
                {"{{type}}": total(_last("tokens_total"), "type")},
            ),
            number(
                "Cost",
                "Of the models that have `prices` in the sweep. Any others are left out.",
                "currencyUSD",
                total(_last("cost_dollars_total")),
                missing="no prices",
            ),
            number(
                "Replies without usage",
                "The server gave no token counts for these, so tokens and cost leave them out.",
                "none",
                total(_last("replies_without_usage_total")),
                bad_from=1,
            ),
            number(
                "Retries",
                "A repair is a further attempt, a transport retry the same request again, and a "
                "redelivery a run taken back from a silent worker.",
                "none",
                {
                    "repairs": total(_last("repair_attempts_total")),
                    "transport": total(_last("transport_retries_total")),
                    "redeliveries": total(_last("redeliveries_total")),
                },
            ),
        ],
        [
            lines(
                "Tokens a second",
                "By the model that made them.",
                "suffix: tokens/s",
                {"{{model}} {{type}}": per_second(_series("tokens_total"), "model, type")},
            ),
            lines(
                "Cost so far",
                "For each model with `prices`.",
                "currencyUSD",
                {"{{model}}": total(_series("cost_dollars_total"), "model")},
                stacked=True,
            ),
        ],
    ]
