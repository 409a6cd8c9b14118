"""Panels on made-up series whose right answers are known. `a+b` starts at a and grows by b."""

import pytest

from tests.dashboards.boards import expect, panel, panels

UNSENT = {'evalmill_sweep_runs{sweep="s", state="waiting"}': 900}
RUNNING = 'evalmill_sweep_state{sweep="s", state="running"}'
QUIET = {
    "evalmill_workers": 1,
    "evalmill_queue_depth": 0,
    'evalmill_requests_waiting{endpoint="e"}': 0,
    'evalmill_endpoint_up{endpoint="e"}': 1,
    'evalmill_endpoint_runs_left{endpoint="e"}': 900,
    "evalmill_sandbox_wait_seconds_sum": "0+1",
}
FULL_QUEUE = {"evalmill_queue_depth": 128}
TWENTY_AT_THE_SANDBOX = {"evalmill_sandbox_wait_seconds_sum": "0+300"}


@pytest.mark.parametrize(
    ("series", "limit"),
    [
        ({}, "Nothing"),
        (UNSENT | {RUNNING: 0}, "Nothing"),
        (UNSENT | {RUNNING: 1, "evalmill_workers": 0}, "The queue"),
        (FULL_QUEUE, "The queue"),
        (FULL_QUEUE | TWENTY_AT_THE_SANDBOX, "The sandbox"),
        (TWENTY_AT_THE_SANDBOX | {'evalmill_requests_waiting{endpoint="e"}': 19}, "The sandbox"),
        (TWENTY_AT_THE_SANDBOX | {'evalmill_requests_waiting{endpoint="e"}': 21}, "The model"),
        (FULL_QUEUE | {"vllm:num_requests_waiting": 30}, "The model"),
        (FULL_QUEUE | {'evalmill_endpoint_up{endpoint="e"}': 0}, "The model"),
    ],
)
def test_the_top_row_names_the_limit(tmp_path, series, limit):
    shown = panel("cluster", "The limit")
    (words,) = shown["fieldConfig"]["defaults"]["mappings"]
    (code,) = (int(code) for code, word in words["options"].items() if word["text"] == limit)
    expect(tmp_path, QUIET | series, {shown["targets"][0]["expr"]: {"{}": code}})


def test_without_a_scheduler_the_top_row_does_not_say_that_all_is_well(tmp_path):
    expect(tmp_path, {"up": 0}, {panel("cluster", "The limit")["targets"][0]["expr"]: {}})


@pytest.mark.parametrize("out", [0, 1])
def test_the_cause_of_idle_slots_is_shown_with_its_replica_or_else_as_none(tmp_path, out):
    labels = '{cause="replica_out", endpoint="e", part="http://two/v1"}'
    series = {f"evalmill_idle_cause{labels}": out, 'evalmill_idle_cause{cause="retrying"}': 0}
    query = panel("cluster", "Why the model's slots are idle")["targets"][0]["expr"]
    expect(tmp_path, QUIET | series, {query: {labels: 1} if out else {'{cause="none"}': 0}})


def test_each_panel_of_the_vllm_dashboard(tmp_path):
    own = 'model_name="m", instance="a", engine="0"'
    series = {
        f"vllm:{name}{{{own}}}": values
        for name, values in {
            "num_requests_running": 200,
            "num_requests_waiting": 56,
            "kv_cache_usage_perc": 0.75,
            "prefix_cache_hits_total": "0+15",
            "prefix_cache_queries_total": "0+60",
            "num_preemptions_total": "0+30",
            "prompt_tokens_total": "0+60",
            "generation_tokens_total": "0+120",
        }.items()
    }
    series[f'vllm:request_success_total{{{own}, finished_reason="stop"}}'] = "0+15"
    histograms = ("time_to_first_token", "inter_token_latency", "e2e_request_latency")
    for longest, name in zip((1, 2, 4), histograms, strict=True):
        for edge in (longest, "+Inf"):
            series[f'vllm:{name}_seconds_bucket{{{own}, le="{edge}"}}'] = "0+15"

    def plain(*values):
        return [{"{}": value} for value in values]

    right = {
        "Requests": plain(200, 56),
        "KV cache": [{f"vllm:kv_cache_usage_perc{{{own}}}": 0.75}],
        "Prefix cache hits": plain(0.25),
        "Preemptions": plain(2),
        "Tokens a second": plain(4, 8),
        "Requests a second": [{'{finished_reason="stop"}': 1}],
        "Time to first token": plain(0.5, 0.95, 0.99),
        "Time between tokens": plain(1, 1.9, 1.98),
        "A whole request": plain(2, 3.8, 3.96),
    }
    answers = {
        target["expr"]: samples
        for each in panels("vllm")
        for target, samples in zip(each["targets"], right[each["title"]], strict=True)
    }
    expect(tmp_path, series, answers)
