"""Panels on made-up series whose right answers are known. `a+b` starts at a and grows by b."""

import re

import pytest

from tests.dashboards.boards import board, expect, panel, panels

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
    series['up{job="vllm", instance="a"}'] = 1
    series[f'vllm:request_success_total{{{own}, finished_reason="stop"}}'] = "0+15"
    histograms = ("time_to_first_token", "inter_token_latency", "e2e_request_latency")
    for longest, name in zip((1, 2, 4), histograms, strict=True):
        for edge in (longest, "+Inf"):
            series[f'vllm:{name}_seconds_bucket{{{own}, le="{edge}"}}'] = "0+15"

    def plain(*values):
        return [{"{}": value} for value in values]

    right = {
        "vLLM servers": plain(3),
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


@pytest.mark.parametrize(
    ("other", "words"), [(None, "All answer"), (0, "does not answer"), (1, "not with vLLM's")]
)
def test_the_vllm_dashboard_says_why_a_server_is_missing(tmp_path, other, words):
    series = {'up{job="vllm", instance="a"}': 1, 'vllm:num_requests_running{instance="a"}': 0}
    series |= {} if other is None else {'up{job="vllm", instance="b"}': other}
    shown = panel("vllm", "vLLM servers")
    (mapping,) = shown["fieldConfig"]["defaults"]["mappings"]
    (code,) = (int(code) for code, word in mapping["options"].items() if words in word["text"])
    expect(tmp_path, series, {shown["targets"][0]["expr"]: {"{}": code}})


def test_the_newest_sweep_is_first_in_a_menu_that_grafana_leaves_in_order(tmp_path):
    menu = board("sweep")["templating"]["list"][0]
    assert (menu["name"], menu["sort"]) == ("sweep", 0)
    ranks = re.fullmatch(r"query_result\(sort_desc\((.*)\)\)", menu["query"])[1]
    created = {'{sweep="a"}': 100, '{sweep="m"}': 300, '{sweep="z"}': 200}
    series = {f"evalmill_sweep_created_timestamp_seconds{k}": v for k, v in created.items()}
    series |= {RUNNING.replace('"s"', f'"{name}"'): 1 for name in ("a", "m", "z", "undated")}
    expect(tmp_path, series, {ranks: created | {'{sweep="undated"}': 0}}, at="2h")


def test_a_loss_is_a_bar_to_the_left_of_zero(tmp_path):
    gain = panel("sweep", "What the harness adds")
    (target,), field = gain["targets"], gain["fieldConfig"]["defaults"]
    assert (gain["type"], target["format"], gain["options"]["xField"]) == (
        "barchart",
        "table",
        "cell",
    )
    assert field["custom"]["axisCenteredZero"]
    assert "min" not in field
    rate = 'evalmill_sweep_pass_ratio{{sweep="s", cell="1", arm="{}"}}'.format
    series = {rate("baseline"): 0.5, rate("harness"): 0.25}
    expect(tmp_path, series, {target["expr"]: {'{cell="1"}': -25}})


def test_only_the_last_place_of_a_scheduler_that_moved_counts(tmp_path):
    series = {}
    for place, age, done in (("before", 60, 10), ("after", 900, 100)):
        own = f'sweep="s", instance="{place}"'
        series[f"evalmill_sweep_age_seconds{{{own}}}"] = f"{age}+15"
        series[f'evalmill_sweep_runs{{{own}, state="done"}}'] = done
        series[f'evalmill_sweep_runs{{{own}, state="waiting"}}'] = 100 - done
    expect(tmp_path, series, {panel("sweep", "Done")["targets"][0]["expr"]: {"{}": 1}}, at="2h")
