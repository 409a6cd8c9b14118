"""The routes that submit, show and steer sweeps."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from evalmill.errors import InputError
from evalmill.settings import SweepBudget
from evalmill_scheduler.dispatch.reloading import reload_endpoints
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.dispatch.statuses import status_of
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.spec import Submission
from evalmill_scheduler.status import (
    Receipt,
    Reload,
    Rerun,
    SweepStatus,
    SweepSummary,
    WorkerStatus,
)

_TOP_PRIORITY = 1000


def sweep_routes(scheduler: Scheduler, folder: DataFolder) -> APIRouter:
    routes = APIRouter(tags=["sweeps"])

    @routes.post("/sweeps")
    def submit(
        submission: Submission,
        dry_run: bool = False,
        new: str = "",
        priority: Annotated[int | None, Query(ge=-_TOP_PRIORITY, le=_TOP_PRIORITY)] = None,
    ) -> Receipt:
        """Check a sweep and start it. The same request on the same weights makes no second one.

        For a second all the same, give `new` any text that this request has not had before.
        """
        return folder.submit(submission, dry_run=dry_run, new=new, priority=priority)

    @routes.get("/files/{sha256}")
    def has_file(sha256: str) -> bool:
        """Whether the scheduler has this benchmark file already."""
        return folder.uploads.has(sha256)

    @routes.put("/files/{sha256}")
    async def put_file(sha256: str, request: Request) -> bool:
        """Keep the body as a benchmark file, for a submission to name in its `files`."""
        try:
            await folder.uploads.put(sha256, request.stream())
        except ClientDisconnect:
            raise InputError("The file did not come whole. Send it again.") from None
        return True

    @routes.get("/sweeps")
    def sweeps() -> list[SweepSummary]:
        """Every sweep, the oldest first."""
        return folder.summaries()

    @routes.get("/sweeps/{sweep_id}")
    def status(sweep_id: str) -> SweepStatus:
        """Here and below, a sweep's name or the start of its id will do for `sweep_id`."""
        return folder.status(sweep_id)

    @routes.post("/sweeps/{sweep_id}/pause")
    def pause(sweep_id: str) -> SweepStatus:
        """Start no more requests. Replies on their way are still recorded."""
        with folder.locked(sweep_id) as sweep:
            sweep.pause()
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/resume")
    def resume(
        sweep_id: str, budget: Annotated[SweepBudget | None, Body(embed=True)] = None
    ) -> SweepStatus:
        """Each limit in `budget` replaces the sweep's own, and null removes it."""
        return folder.resume(sweep_id, budget.model_dump(exclude_unset=True) if budget else {})

    @routes.post("/sweeps/{sweep_id}/priority")
    def priority(
        sweep_id: str,
        priority: Annotated[int, Body(embed=True, ge=-_TOP_PRIORITY, le=_TOP_PRIORITY)],
    ) -> SweepStatus:
        """A higher one goes first, and equal ones share."""
        with folder.locked(sweep_id) as sweep:
            sweep.set_priority(priority)
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/delete")
    def delete(sweep_id: str, force: Annotated[bool, Body(embed=True)] = False) -> SweepSummary:
        """Remove the sweep and its file. One that is running needs `force`."""
        return folder.delete(sweep_id, force=force)

    @routes.post("/sweeps/{sweep_id}/cancel")
    def cancel(sweep_id: str) -> SweepStatus:
        """Stop for good. The file stays, with all that is finished."""
        with folder.locked(sweep_id, for_good=True) as sweep:
            sweep.cancel()
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/rerun")
    def rerun(sweep_id: str, shards: Annotated[tuple[int, ...], Body(embed=True)] = ()) -> Rerun:
        """Enqueue the failed runs of these shards, or of all, from their checkpoints."""
        with folder.locked(sweep_id) as sweep:
            return Rerun(id=sweep.id, runs=sweep.rerun(set(shards)))

    @routes.get("/sweeps/{sweep_id}/file", response_class=StreamingResponse)
    def download(sweep_id: str) -> Response:
        """The sweep file as it is at this moment."""
        with folder.snapshot(sweep_id) as copy:
            # Opened before its name goes, so that a dropped connection leaves nothing behind.
            size, file = copy.stat().st_size, copy.open("rb")

        def chunks() -> Iterator[bytes]:
            with file:
                yield from iter(lambda: file.read(1 << 20), b"")

        headers = {"Content-Length": str(size)}
        return StreamingResponse(chunks(), headers=headers, media_type="application/vnd.sqlite3")

    @routes.post("/endpoints/reload")
    def reload() -> Reload:
        """Read the endpoints file again. If it has a fault, the endpoints stay as they are."""
        return reload_endpoints(scheduler)

    @routes.get("/workers")
    def workers() -> list[WorkerStatus]:
        with scheduler.lock:
            return scheduler.roster.statuses()

    return routes
