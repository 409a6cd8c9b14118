"""The model servers, from vLLM's own metrics."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.layout import dashboard
from dashboards.panels import Panel, explain_empty_graphs, lines, number
from dashboards.promql import per_second, percentiles, total
from dashboards.variables import menu

_CHOSEN = '{model_name=~"$model", instance=~"$server"}'


def build() -> Dashboard:
    rows = {"Servers": _servers(), "Load": _load(), "Speed": _speed()}
    nothing = "No vLLM reported this in the time on show. See Servers, at the top."
    seen = "last_over_time(vllm:num_requests_running[$__range])"
    return dashboard(
        "vLLM",
        "How full the GPUs are, and how fast they answer.",
        {heading: explain_empty_graphs(its, nothing) for heading, its in rows.items()},
        [
            menu(name, label, f"max by ({label}) ({seen})", several=True)
            for name, label in {"model": "model_name", "server": "instance"}.items()
        ],
    )


def _servers() -> list[list[Panel]]:
    up = 'up{job="vllm"}'
    # The first case that holds gives the index of its words.
    cases = {
        "None is listed in deploy/config/vllm.yml. Other kinds of server are not shown": (
            f"absent({up})",
            "text",
        ),
        "A server in deploy/config/vllm.yml does not answer: it is loading, stopped or absent": (
            f"{up} == 0",
            "red",
        ),
        "A server in deploy/config/vllm.yml answers, but not with vLLM's metrics": (
            f"{up} unless on (instance) vllm:num_requests_running",
            "orange",
        ),
        "All answer": (up, "green"),
    }
    return [
        [
            number(
                "vLLM servers",
                "Whether Prometheus gets their metrics. Its page of targets names each one's "
                "error. The Cluster dashboard covers any model server, as the workers see it.",
                "none",
                " or ".join(f"{n} * group({query})" for n, (query, _) in enumerate(cases.values())),
                words=[(words, colour) for words, (_, colour) in cases.items()],
            )
        ]
    ]


def _load() -> list[list[Panel]]:
    hits = per_second(f"vllm:prefix_cache_hits_total{_CHOSEN}")
    queries = per_second(f"vllm:prefix_cache_queries_total{_CHOSEN}")
    return [
        [
            lines(
                "Requests",
                "With none waiting and room in the KV cache, raise the endpoint's max_concurrent.",
                "none",
                {
                    "running": total(f"vllm:num_requests_running{_CHOSEN}"),
                    "waiting": total(f"vllm:num_requests_waiting{_CHOSEN}"),
                },
            ),
            lines(
                "KV cache",
                "The share in use, for each engine. When it is full, requests wait.",
                "percentunit",
                {"{{instance}} engine {{engine}}": f"vllm:kv_cache_usage_perc{_CHOSEN}"},
            ),
        ],
        [
            lines(
                "Prefix cache hits",
                "The share of prompt tokens that were already computed. It grows with `samples`.",
                "percentunit",
                {"hits": f"{hits} / {queries}"},
            ),
            lines(
                "Preemptions",
                "Requests put back for want of KV cache. If it goes on, lower max_concurrent.",
                "cps",
                {"preempted": per_second(f"vllm:num_preemptions_total{_CHOSEN}")},
            ),
        ],
    ]


def _speed() -> list[list[Panel]]:
    ended = per_second(f"vllm:request_success_total{_CHOSEN}", "finished_reason")
    return [
        [
            lines(
                "Tokens a second",
                "Over all requests, evalmill's or not.",
                "suffix: tokens/s",
                {
                    "prompt": per_second(f"vllm:prompt_tokens_total{_CHOSEN}"),
                    "generated": per_second(f"vllm:generation_tokens_total{_CHOSEN}"),
                },
            ),
            lines(
                "Requests a second",
                "By why they ended. Many of length mean that max_tokens cuts replies off.",
                "reqps",
                {"{{finished_reason}}": ended},
                stacked=True,
            ),
        ],
        [
            lines(title, about, "s", percentiles(f"vllm:{name}_seconds", _CHOSEN))
            for title, name, about in (
                ("Time to first token", "time_to_first_token", "With the wait in vLLM's queue."),
                ("Time between tokens", "inter_token_latency", "It grows with the batch."),
                ("A whole request", "e2e_request_latency", "Keep it well below timeout_seconds."),
            )
        ],
    ]
