"""One sweep: how far it is, what it scores, what it costs and what failed."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.layout import dashboard, variable
from dashboards.panels import Panel, bars, lines, number
from dashboards.promql import per_second, total

_SWEEP = 'sweep="$sweep"'
_MODEL = f'{_SWEEP}, model=~"$model"'
_STATES = {"running": "green", "paused": "orange", "cancelled": "red", "finished": "blue"}


def build() -> Dashboard:
    return dashboard(
        "Sweep",
        "One sweep. An ended one shows its last figures while its end is in the time on show.",
        {"Progress": _progress(), "Results": _results(), "Spend": _spend()},
        [
            variable("sweep", "evalmill_sweep_state", "sweep", several=False),
            variable("model", f"evalmill_tokens_total{{{_SWEEP}}}", "model", several=True),
        ],
    )


def _series(name: str, also: str = "", chosen: str = _MODEL) -> str:
    return f"evalmill_{name}{{{chosen}{also and ', '}{also}}}"


def _last(name: str, also: str = "", chosen: str = _MODEL) -> str:
    """An ended sweep's series go away. A scheduler that moved must not count twice."""
    return f"max without (instance) (last_over_time({_series(name, also, chosen)}[$__range]))"


def _progress() -> list[list[Panel]]:
    state = " + ".join(
        f"{code} * " + total(_last("sweep_state", f'state="{name}"', _SWEEP))
        for code, name in enumerate(_STATES)
    )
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
                f"max({_series('sweep_time_left_seconds', chosen=_SWEEP)})",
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
            bars(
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
