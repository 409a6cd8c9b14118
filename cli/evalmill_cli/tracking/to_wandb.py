"""Logging to Weights & Biases. Its own steps only rise, so the points go against a metric."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import wandb
from wandb.apis.public.runs import RunNotFoundError
from wandb.errors import CommError

from evalmill.errors import EvalmillError
from evalmill.hashing import content_hash
from evalmill_cli.tracking.curves import PREFIX, Curve, Point, in_one_run

STEP = f"{PREFIX}/step"
_OFFLINE = ("offline", "dryrun")
# W&B would describe this process, as if it were the training.
_UNOBTRUSIVE: dict[str, Any] = {
    "console": "off",
    "disable_git": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


def log(curves: Sequence[Curve]) -> Iterator[tuple[str, int]]:
    """For each run, where it is and how many points were new."""
    settings = wandb.setup().settings
    if settings.mode == "disabled":
        raise EvalmillError("WANDB_MODE is disabled.")
    project = settings.project or PREFIX
    if run_id := settings.run_id:
        yield f"run {project}/{run_id}", _add(project, run_id, in_one_run(curves), None)
        return
    for curve in curves:
        # The id of a deleted run cannot be used again, so another WANDB_NAME makes another id.
        run_id = content_hash(curve.key, settings.run_name)[:16]
        own = curve.model_copy(update={"name": settings.run_name or curve.name})
        yield f"run {own.name} ({project}/{run_id})", _add(project, run_id, own.points, own)


def _add(project: str, run_id: str, points: Sequence[Point], own: Curve | None) -> int:
    ledger = _ledger(project, run_id)
    logged = _read(ledger)
    new = [each for each in points if logged.get(_place(each)) != _digest(each)]
    if not new:
        return 0
    options: dict[str, Any]
    if own is None:
        options, exit_code = _joining(project, run_id)
    else:
        options, exit_code = {"resume": "allow", "run_name": own.name}, 0
    settings = wandb.Settings(**_UNOBTRUSIVE, **options)
    config = own.settings if own else None
    run = wandb.init(project=project, id=run_id, config=config, settings=settings)
    run.define_metric(STEP, hidden=True)
    # By name, since a pattern does not match across a slash. Without step_sync, which would copy
    # this step into later rows.
    for key in sorted({key for point in points for key in _row(point)} - {STEP}):
        run.define_metric(key, step_metric=STEP, step_sync=False)
    for point in new:
        run.log(_row(point))
    run.finish(exit_code)
    ledger.parent.mkdir(parents=True, exist_ok=True)
    ledger.write_text(json.dumps(logged | {_place(each): _digest(each) for each in new}))
    return len(new)


def _joining(project: str, run_id: str) -> tuple[dict[str, Any], int]:
    """The settings and the exit code that leave somebody else's run as it is."""
    settings = wandb.setup().settings
    if settings.mode == "shared":
        return {"x_primary": False, "x_update_finish_state": False, "x_label": PREFIX}, 0
    state = None if settings.mode in _OFFLINE else _state_of(f"{project}/{run_id}")
    if state == "running":
        raise EvalmillError(
            f"The run {run_id} is still running, and a second writer would overwrite its history. "
            "Start both with WANDB_MODE=shared, or unset WANDB_RUN_ID."
        )
    return {"resume": "allow", "x_primary": False}, int(state not in (None, "finished"))


def _state_of(path: str) -> str | None:
    try:
        return str(wandb.Api().run(path).state)
    except CommError as error:
        if isinstance(error.exc, RunNotFoundError):
            return None
        raise


def _row(point: Point) -> dict[str, object]:
    values = {**point.metrics, **({"note": point.note} if point.note else {})}
    return {STEP: point.step} | {f"{PREFIX}/{point.name}/{k}": v for k, v in values.items()}


def _ledger(project: str, run_id: str) -> Path:
    """Offline there is nobody to ask what a run has, so that is kept in W&B's folder."""
    settings = wandb.setup().settings
    where = content_hash(settings.base_url, settings.entity, project, run_id)
    offline = "offline-" * (settings.mode in _OFFLINE)
    return Path(settings.wandb_dir, PREFIX, f"{offline}{where[:16]}.json")


def _read(ledger: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(ledger.read_text()))
    return {}


def _place(point: Point) -> str:
    return f"{point.step} {point.name}"


def _digest(point: Point) -> str:
    return content_hash(point.model_dump())[:16]
