"""The scheduler's metrics. Counters come from the sweep files, so no restart bends them."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from evalmill.analysis.warnings.rules import CODES
from evalmill.model.faults import Cause
from evalmill.settings import ServerRef
from evalmill.sweepfile.records import SweepState
from evalmill_scheduler.dispatch.file_faults import SHARED_CAUSES
from evalmill_scheduler.dispatch.idling import IdleCause
from evalmill_scheduler.dispatch.live_sweep import LiveSweep
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.dispatch.statuses import why_queued
from evalmill_scheduler.protocol.messages import FailureCause

# One digit, so that the labels sort as the numbers do.
_MOST_ATTEMPTS_SHOWN = 9
_LONGEST_CELL_NAME = 64
_OUTCOMES = ("first_try", "repaired", "degraded", "failed")
_TROUBLES = ("redis_down", "redis_full", *SHARED_CAUSES)

_HELP = {
    "workers": "Live workers.",
    "worker_capacity": "Runs that the live workers can hold at once.",
    "queue_depth": "Runs in Redis that no worker has taken.",
    "scheduler_trouble": "1 while this cause keeps every sweep from moving.",
    "endpoint_up": "0 while the workers find every replica of the endpoint down.",
    "idle_cause": "1 while this keeps the endpoint's slots idle. `part` is a replica or a worker.",
    "endpoint_runs_left": "Runs of running sweeps that have not ended, by their model's endpoint.",
    "sweep_state": "1 for the state that the sweep is in, and 0 for the others.",
    "sweep_created_timestamp_seconds": "When the sweep was submitted.",
    "sweep_age_seconds": "The time since the sweep was submitted.",
    "sweep_runs": "Runs in each state.",
    "sweep_failed_runs": "Runs that failed and have not been rerun, by cause.",
    "sweep_failed_shards": "Shards with a failed run.",
    "sweep_time_left_seconds": "The time left at the last minute's pace.",
    "sweep_pass_ratio": "pass@1 on the plus tests so far, as a mean over problems.",
    "sweep_warnings": "The count of each of a cell's warnings, and 0 while it has not got it.",
    "tokens_total": "Tokens that model servers reported.",
    "cost_dollars_total": "Cost, for models with prices.",
    "replies_without_usage_total": "Replies whose tokens the server did not report.",
    "runs_total": "Runs that ended, by outcome. One that fails and is rerun ends twice.",
    "runs_by_attempts_total": "Finished runs, by their number of attempts.",
    "verdicts_total": "Graded attempts, by kind.",
    "repair_attempts_total": "Attempts after a candidate's first.",
    "transport_retries_total": "Model requests sent again, by cause.",
    "redeliveries_total": "Runs dispatched again because their lease lapsed.",
}

_Sample = tuple[str, dict[str, str], float]


def scheduler_registry(scheduler: Scheduler) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SchedulerCollector(scheduler))
    ProcessCollector(registry=registry)
    return registry


class _SchedulerCollector(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[Metric]:
        sums: defaultdict[str, defaultdict[tuple[tuple[str, str], ...], float]]
        sums = defaultdict(lambda: defaultdict(float))
        with self._scheduler.lock:
            for name, labels, value in self._samples():
                sums[name][tuple(labels.items())] += value
        for name, series in sums.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            metric = Metric(f"evalmill_{name.removesuffix('_total')}", _HELP[name], kind)
            for pairs, value in series.items():
                metric.add_sample(f"evalmill_{name}", dict(pairs), value)
            yield metric

    def _samples(self) -> Iterator[_Sample]:
        scheduler, roster = self._scheduler, self._scheduler.roster
        yield "workers", {}, len(roster.working)
        yield "worker_capacity", {}, sum(worker.capacity for worker in roster.working)
        yield "queue_depth", {}, scheduler.queue_depth
        for cause in _TROUBLES:
            yield "scheduler_trouble", {"cause": cause}, cause in scheduler.troubles
        for endpoint in scheduler.endpoints.all:
            yield "endpoint_up", {"endpoint": endpoint.name}, endpoint.name not in roster.outages
            yield "endpoint_runs_left", {"endpoint": endpoint.name}, 0
            for cause in get_args(IdleCause):
                yield "idle_cause", {"endpoint": endpoint.name, "cause": cause, "part": ""}, 0
        for each in scheduler.idling.found:
            yield "idle_cause", each.model_dump(exclude={"detail"}), 1
        yield from _runs_left(scheduler)
        for sweep in scheduler.sweeps.values():
            # One that waits for a higher priority would pass for stalled.
            if sweep.in_metrics and not (sweep.active and why_queued(scheduler, sweep)):
                for name, labels, value in (*_gauges(sweep), *_counters(sweep)):
                    yield name, {"sweep": sweep.id, **labels}, value


def _runs_left(scheduler: Scheduler) -> Iterator[_Sample]:
    left = Counter[ServerRef]()
    for sweep_id, card in scheduler.catalogue.cards.items():
        if sweep := scheduler.sweeps.get(sweep_id):
            left.update(sweep.runs_left() if sweep.running else {})
        elif card.running:
            left.update(card.left)
    for server, runs in left.items():
        if name := scheduler.endpoints.name_of(server):
            yield "endpoint_runs_left", {"endpoint": name}, runs


def _gauges(sweep: LiveSweep) -> Iterator[_Sample]:
    for state in get_args(SweepState):
        yield "sweep_state", {"state": state}, state == sweep.info.state
    created = datetime.fromisoformat(sweep.info.created).timestamp()
    yield "sweep_created_timestamp_seconds", {}, created
    yield "sweep_age_seconds", {}, time.time() - created
    left = 0 if sweep.info.state == "finished" else sweep.summary().seconds_left
    if left is not None:
        yield "sweep_time_left_seconds", {}, left
    failures = sweep.progress.failures()
    by_cause = {group.cause: group.runs for group in failures}
    for cause in get_args(FailureCause):
        yield "sweep_failed_runs", {"cause": cause}, by_cause.get(cause, 0)
    failed = {number for group in failures for number in group.shards}
    shards = Counter(shard.cell.label for shard in sweep.progress.shards if shard.number in failed)
    cells = sweep.progress.cell_statuses(dispatch.run for dispatch in sweep.dispatches)
    for number, cell in enumerate(cells, 1):
        own = {"model": cell.model}
        yield "sweep_failed_shards", own, shards[cell.label]
        for state in ("done", "failed", "running", "waiting"):
            yield "sweep_runs", {**own, "state": state}, getattr(cell.runs, state)
        name = _cell_name(number, len(cells), cell.label)
        rates = {"baseline": cell.baseline_pass_rate, "harness": cell.harness_pass_rate}
        for arm, rate in rates.items():
            if rate is not None:
                yield "sweep_pass_ratio", {**own, "cell": name, "arm": arm}, rate
        counts = {warning.code: warning.count for warning in cell.warnings}
        for code in CODES:
            yield "sweep_warnings", {**own, "cell": name, "code": code}, counts.get(code, 0)


def _cell_name(number: int, cells: int, label: str) -> str:
    """The words tell a reader which cell it is. The number keeps it apart from the others."""
    words = re.findall(r"[a-z0-9=.+_]+", label.lower())
    return "-".join([str(number).zfill(len(str(cells))), *words])[:_LONGEST_CELL_NAME]


def _counters(sweep: LiveSweep) -> Iterator[_Sample]:
    """Each series that can be foreseen starts at zero, so that `rate` sees its first step."""
    models = {cell.id: cell.model.name for cell in sweep.cells if cell.model}
    zeros = [
        *(f"outcome:{outcome}" for outcome in _OUTCOMES),
        *(f"transport_retries:{cause}" for cause in get_args(Cause)),
        *("repair_attempts", "redeliveries", "unknown_completion_tokens"),
    ]
    amounts = {(cell, name): 0.0 for cell in models for name in zeros}
    for each in sweep.cells:
        for model in filter(None, (each.model, *each.helpers.values())):
            spent = ["prompt_tokens", "completion_tokens", *(["cost"] if model.prices else [])]
            amounts |= {(each.id, f"{name}:{model.name}"): 0.0 for name in spent}
    for (cell, key), amount in (amounts | sweep.totals.amounts).items():
        if cell not in models:
            continue
        name, _, part = key.partition(":")
        own = {"model": models[cell]}
        match name:
            case "prompt_tokens" | "completion_tokens" if part:
                yield "tokens_total", {"model": part, "type": name.removesuffix("_tokens")}, amount
            case "cost" if part:
                yield "cost_dollars_total", {"model": part}, amount
            case "unknown_completion_tokens":
                yield "replies_without_usage_total", own, amount
            case "outcome":
                yield "runs_total", {**own, "outcome": part}, amount
            case "attempts_in_run":
                shown = part if int(part) < _MOST_ATTEMPTS_SHOWN else f"{_MOST_ATTEMPTS_SHOWN}+"
                yield "runs_by_attempts_total", {**own, "attempts": shown}, amount
            case "kind":
                yield "verdicts_total", {**own, "kind": part}, amount
            case "transport_retries":
                yield "transport_retries_total", {**own, "cause": part}, amount
            case "repair_attempts" | "redeliveries":
                yield f"{name}_total", own, amount
