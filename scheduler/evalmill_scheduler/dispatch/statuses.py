"""A sweep as `status` shows it. The caller holds the scheduler's lock."""

from evalmill_scheduler.dispatch.live_sweep import LiveSweep
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.status import Obstacle, SweepStatus, SweepSummary


def summary_of(sweep: LiveSweep) -> SweepSummary:
    runs = sweep.progress.counts(sweep.progress.shards, len(sweep.dispatches))
    pace = sweep.run_pace.per_second if sweep.running else None
    return SweepSummary(
        id=sweep.id,
        name=sweep.info.name,
        created=sweep.info.created,
        state=sweep.info.state,
        runs=runs,
        seconds_left=(runs.waiting + runs.running) / pace if pace else None,
    )


def status_of(scheduler: Scheduler, sweep: LiveSweep) -> SweepStatus:
    running = [dispatch.run for dispatch in sweep.dispatches]
    return SweepStatus(
        **dict(summary_of(sweep)),
        cells=sweep.progress.cell_statuses(running),
        shards=sweep.progress.shard_statuses(running),
        failures=sweep.progress.failures(),
        spend=sweep.totals.spend(),
        budget=sweep.setup.budget,
        tokens_per_second=sweep.token_pace.per_second if sweep.running else None,
        obstacles=_obstacles(scheduler, sweep),
        workers=scheduler.roster.statuses(),
        notes=list(sweep.info.notes),
        idle=[e for e in scheduler.idling.found if sweep.active and e.endpoint in sweep.endpoints],
    )


def _obstacles(scheduler: Scheduler, sweep: LiveSweep) -> list[Obstacle]:
    if sweep.info.state == "paused":
        cause, _, detail = sweep.info.state_reason.partition(": ")
        return [Obstacle(cause=cause, detail=detail)]
    if not sweep.running:
        return []
    found = [Obstacle(cause=cause, detail=detail) for cause, detail in scheduler.troubles.items()]
    if sweep.locked:
        found.append(Obstacle(cause="file_locked", detail=sweep.locked))
    if sweep.unroutable:
        found.append(Obstacle(cause="endpoint_removed", detail=sweep.unroutable))
    if not scheduler.roster.working and "redis_down" not in scheduler.troubles:
        detail = "No worker is taking runs. Start one with `evalmill worker`."
        found.append(Obstacle(cause="no_workers", detail=detail))
    for name in scheduler.environments.lacking(sweep.environments):
        if not sweep.unroutable and (builders := scheduler.environments.builders(name)):
            detail = (
                f"The workers are getting the environment {name!r} ready. {builders[0].building}"
            )
            found.append(Obstacle(cause="building_environment", detail=detail.strip()))
    for endpoint, why in scheduler.roster.outages.items():
        if endpoint in sweep.endpoints:
            detail = f"The endpoint {endpoint} is down, and its runs wait. {why}"
            found.append(Obstacle(cause="server_down", detail=detail))
    return found
