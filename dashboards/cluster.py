"""The whole cluster: what limits it, and how each part is doing."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.layout import dashboard
from dashboards.panels import Panel, lines, number
from dashboards.promql import PERCENTILES, per_second, percentiles, quantile, total

# The mean number of runs that waited at each place in the last minute. The seconds waited in a
# second are that number, so the sandbox needs no gauge that a scrape could miss.
_FOR_MODEL = (
    "(sum(avg_over_time(evalmill_requests_waiting[1m])) or vector(0))"
    " + (sum(avg_over_time(vllm:num_requests_waiting[1m])) or vector(0))"
    " + (sum(evalmill_endpoint_runs_left and evalmill_endpoint_up == 0) or vector(0))"
)
_FOR_SANDBOX = "(sum(rate(evalmill_sandbox_wait_seconds_sum[1m])) or vector(0))"
_FOR_WORKER = "sum(avg_over_time(evalmill_queue_depth[1m]))"
_NOT_SENT = (
    'sum(evalmill_sweep_runs{state="waiting"}'
    ' and on (sweep) evalmill_sweep_state{state="running"} == 1)'
)
_IDLE_CAUSES = (
    "max by (endpoint, cause, part) (evalmill_idle_cause) == 1"
    ' or on () label_replace(0 * max(evalmill_workers), "cause", "none", "", "")'
)
# The queue comes last, because it fills whenever something further on is slow.
_LIMITS = (
    ("Nothing", "green", "max(evalmill_workers)"),
    ("The queue", "orange", f"({_FOR_WORKER} >= 1 or {_NOT_SENT} > 0)"),
    ("The sandbox", "orange", f"{_FOR_SANDBOX} >= 1"),
    ("The model", "blue", f"({_FOR_MODEL}) >= 1 >= {_FOR_SANDBOX}"),
)


def build() -> Dashboard:
    return dashboard(
        "Cluster",
        "The scheduler, the workers and their sandboxes, over all sweeps.",
        {
            "Is the model, the sandbox or the queue the limit?": _limit(),
            "Throughput and retries": _throughput(),
            "Latency": _latency(),
            "Queue and workers": _workers(),
            "Sandboxes": _sandboxes(),
        },
    )


def _limit() -> list[list[Panel]]:
    cases = [f"(vector({code}) and on () {holds})" for code, (*_, holds) in enumerate(_LIMITS)]
    return [
        [
            number(
                "The limit",
                "Where runs waited most in the last minute. The model is the one to have: go "
                "faster with GPUs, or a higher max_concurrent if vLLM has nothing waiting. The "
                "sandbox: add cores. The queue: add workers, or raise their --runs.",
                "none",
                " or ".join(reversed(cases)),
                words=[(word, colour) for word, colour, _ in _LIMITS],
                missing="No scheduler",
            ),
            number(
                "Waiting for the model",
                "Runs, as the last minute's mean: for a turn at an endpoint, or in vLLM's queue. "
                "All the runs of an endpoint that is down count too.",
                "short",
                _FOR_MODEL,
            ).decimals(1),
            number(
                "Waiting for a sandbox",
                "Runs that waited for a free slot, as the last minute's mean.",
                "short",
                _FOR_SANDBOX,
            ).decimals(1),
            number(
                "Waiting in the queue",
                "Runs in Redis that no worker had room for, as the last minute's mean.",
                "short",
                _FOR_WORKER,
            ).decimals(1),
        ],
        [
            lines(
                "Why the model's slots are idle",
                "1 while the cause keeps slots idle although runs wait, with the endpoint and the "
                "replica or worker. `evalmill status` has the details.",
                "none",
                {"{{cause}} {{endpoint}} {{part}}": _IDLE_CAUSES},
                stacked=True,
            )
            .axis_soft_max(1)
            .height(6),
        ],
    ]


def _throughput() -> list[list[Panel]]:
    return [
        [
            lines(
                "Runs a second",
                "Runs that ended, by outcome.",
                "suffix: runs/s",
                {"{{outcome}}": per_second("evalmill_runs_total", "outcome")},
                stacked=True,
            ),
            lines(
                "Completion tokens a second",
                "By the worker that asked for them.",
                "suffix: tokens/s",
                {
                    "{{instance}}": per_second(
                        'evalmill_worker_tokens_total{type="completion"}', "instance"
                    )
                },
                stacked=True,
            ),
            lines(
                "Retries",
                "Repairs are the harness at work. The others are faults: a request sent again, "
                "by cause, or a run taken back from a silent worker.",
                "cps",
                {
                    "repair attempts": per_second("evalmill_repair_attempts_total"),
                    "transport: {{cause}}": per_second("evalmill_transport_retries_total", "cause"),
                    "redeliveries": per_second("evalmill_redeliveries_total"),
                },
            ),
        ]
    ]


def _latency() -> list[list[Panel]]:
    nodes: list[Panel] = [
        lines(
            f"Nodes, {name}",
            "Time in each node of the graph. Generate leaves out the wait for a turn.",
            "s",
            {"{{node}}": quantile(fraction, "evalmill_node_duration_seconds", by="node")},
            log=True,
        )
        for name, fraction in PERCENTILES.items()
    ]
    others: list[Panel] = [
        lines(title, about, "s", percentiles(f"evalmill_{name}_seconds"))
        for title, name, about in (
            ("A whole run", "run_duration", "From a worker taking it to its last grade."),
            ("Grading", "grade_duration", "One attempt, on the base and plus tests."),
            ("Wait in the queue", "queue_wait", "From dispatch until a worker takes the run."),
            ("Wait for the model", "model_wait", "For a turn within the endpoint's limits."),
            ("Wait for a sandbox", "sandbox_wait", "For a free slot on the worker."),
        )
    ]
    return [nodes, others[:2], others[2:]]


def _workers() -> list[list[Panel]]:
    limits = "max by (endpoint) (evalmill_endpoint_concurrency_limit)"
    return [
        [
            lines(
                "Workers",
                "Those that take runs. One that is draining does not count.",
                "none",
                {"live": "sum(evalmill_workers)"},
            ),
            lines(
                "Runs in flight",
                "A queue that stays full while the workers have room means that they are stuck.",
                "none",
                {
                    "in the queue": "sum(evalmill_queue_depth)",
                    "on workers": "sum(evalmill_worker_runs)",
                    "room on workers": "sum(evalmill_worker_capacity)",
                },
            ),
            lines(
                "Model requests",
                "The limit is max_concurrent, or less after the server pushed back.",
                "none",
                {
                    "{{endpoint}} in flight": total("evalmill_requests_in_flight", "endpoint"),
                    "{{endpoint}} waiting": total("evalmill_requests_waiting", "endpoint"),
                    "{{endpoint}} limit": limits,
                },
            ),
            lines(
                "Troubles",
                "1 while it lasts. `evalmill status` says what to do.",
                "none",
                {
                    "{{cause}}": "max by (cause) (evalmill_scheduler_trouble)",
                    "{{endpoint}} down": "1 - min by (endpoint) (evalmill_endpoint_up)",
                },
            ).axis_soft_max(1),
        ]
    ]


def _sandboxes() -> list[list[Panel]]:
    hits = per_second("evalmill_verdict_cache_hits_total")
    misses = per_second("evalmill_verdict_cache_misses_total")
    return [
        [
            lines(
                "Slots",
                "A slot runs one program at a time.",
                "none",
                {
                    "in use": "sum(evalmill_sandbox_slots_busy)",
                    "in all": "sum(evalmill_sandbox_slots)",
                },
            ),
            lines(
                "Replacements and faults",
                "A candidate can cost a container, which does no harm. A fault is a job that the "
                "sandbox itself could not run.",
                "cps",
                {
                    "containers replaced": per_second("evalmill_sandbox_replacements_total"),
                    "faults": per_second("evalmill_sandbox_faults_total"),
                },
            ),
            lines(
                "Verdict cache hits",
                "The share of verdicts that needed no sandbox.",
                "percentunit",
                {"hits": f"{hits} / ({hits} + {misses})"},
            ),
        ]
    ]
