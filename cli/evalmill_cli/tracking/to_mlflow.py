"""Logging to MLflow, through its client: `start_run` would change a run that is not ours."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from evalmill_cli.tracking.curves import PREFIX, Curve, Point, in_one_run

_CURVE_TAG = "evalmill_curve"


def log(curves: Sequence[Curve]) -> Iterator[tuple[str, int]]:
    """For each run, where it is and how many points were new."""
    client = MlflowClient()
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        yield f"run {run_id}", _add(client, client.get_run(run_id), in_one_run(curves))
        return
    experiment = _experiment(client)
    for curve in curves:
        run = _own_run(client, experiment, curve)
        settings = [Param(name, value) for name, value in curve.settings.items()]
        client.log_batch(run.info.run_id, params=settings, synchronous=True)
        added = _add(client, run, curve.points)
        if added or run.info.status != "FINISHED":
            client.set_terminated(run.info.run_id)
        yield f"run {run.info.run_name} ({run.info.run_id})", added


def _experiment(client: MlflowClient) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and (given := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return given
    name = name or PREFIX
    if (found := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name)
        except MlflowException:
            # Another command may just have made it.
            if (found := client.get_experiment_by_name(name)) is None:
                raise
    return str(found.experiment_id)


def _own_run(client: MlflowClient, experiment: str, curve: Curve) -> Run:
    def oldest() -> Run | None:
        runs = client.search_runs([experiment], f"tags.{_CURVE_TAG} = '{curve.key}'")
        return min(runs, key=lambda run: (run.info.start_time, run.info.run_id), default=None)

    if found := oldest():
        return found
    made = client.create_run(experiment, tags={_CURVE_TAG: curve.key}, run_name=curve.name)
    # Of two machines that got here at once, the later gives way.
    if (found := oldest()) and found.info.run_id != made.info.run_id:
        client.delete_run(made.info.run_id)
        return found
    return made


def _add(client: MlflowClient, run: Run, points: Sequence[Point]) -> int:
    """MLflow keeps every value that it is given, so those that it has are not sent again."""
    run_id, now = run.info.run_id, int(time.time() * 1000)
    known: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for key in {f"{PREFIX}/{point.name}/{name}" for point in points for name in point.metrics}:
        history = client.get_metric_history(run_id, key) if key in run.data.metrics else []
        known[key] = {e.step: e.value for e in sorted(history, key=lambda e: e.timestamp)}
    metrics, tags, added = [], [], 0
    for point in points:
        values = {f"{PREFIX}/{point.name}/{name}": value for name, value in point.metrics.items()}
        new = [key for key, value in values.items() if known[key].get(point.step) != value]
        metrics += [Metric(key, values[key], now, point.step) for key in new]
        tag = f"{PREFIX}/{point.name}/note/{point.step}"
        noted = run.data.tags.get(tag, "") != point.note
        if noted and point.note:
            tags.append(RunTag(tag, point.note))
        elif noted:
            client.delete_tag(run_id, tag)
        added += bool(new or noted)
    client.log_batch(run_id, metrics=metrics, tags=tags, synchronous=True)
    return added
