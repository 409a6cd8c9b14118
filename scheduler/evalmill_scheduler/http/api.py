"""The scheduler's HTTP API."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from evalmill.errors import EvalmillError, InputError
from evalmill.settings import SweepBudget
from evalmill.wording import did_you_mean, quote
from evalmill_scheduler.dispatch.live_sweep import LiveSweep, WrongState
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.dispatch.statuses import status_of, summary_of
from evalmill_scheduler.http.access import Guard
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.http.metrics import scheduler_registry
from evalmill_scheduler.spec import Submission
from evalmill_scheduler.status import Receipt, Rerun, SweepStatus, SweepSummary, WorkerStatus


def build_api(scheduler: Scheduler, folder: DataFolder, token: str | None) -> FastAPI:
    api = FastAPI(title="evalmill", version=version("evalmill"), redoc_url=None)
    api.add_middleware(Guard, token=token)
    for error in (EvalmillError, RequestValidationError, sqlite3.Error, OSError):
        api.add_exception_handler(error, _explain)
    # The guard checks the token. This only gives the OpenAPI page a place to enter it.
    asks_for_token = [Depends(HTTPBearer(auto_error=False))]
    api.include_router(_sweeps(scheduler, folder), prefix="/v1", dependencies=asks_for_token)
    api.include_router(_monitoring(scheduler))
    return api


def _sweeps(scheduler: Scheduler, folder: DataFolder) -> APIRouter:
    routes = APIRouter(tags=["sweeps"])

    @contextmanager
    def locked(sweep_id: str) -> Iterator[LiveSweep]:
        with scheduler.lock:
            if sweep_id not in scheduler.sweeps:
                hint = did_you_mean(sweep_id, scheduler.sweeps) or " `evalmill list` shows them."
                raise HTTPException(404, f"There is no sweep {quote(sweep_id)}.{hint}")
            yield scheduler.sweeps[sweep_id]

    @routes.post("/sweeps")
    def submit(submission: Submission, dry_run: bool = False, new: str = "") -> Receipt:
        """Check a sweep and start it. The same request on the same weights makes no second one.

        For a second all the same, give `new` any text that this request has not had before.
        """
        return folder.submit(submission, dry_run=dry_run, new=new)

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
        with scheduler.lock:
            return sorted(map(summary_of, scheduler.sweeps.values()), key=lambda s: s.created)

    @routes.get("/sweeps/{sweep_id}")
    def status(sweep_id: str) -> SweepStatus:
        with locked(sweep_id) as sweep:
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/pause")
    def pause(sweep_id: str) -> SweepStatus:
        """Start no more requests. Replies on their way are still recorded."""
        with locked(sweep_id) as sweep:
            sweep.pause()
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/resume")
    def resume(
        sweep_id: str, budget: Annotated[SweepBudget | None, Body(embed=True)] = None
    ) -> SweepStatus:
        """Each limit in `budget` replaces the sweep's own, and null removes it."""
        with locked(sweep_id) as sweep:
            changes = budget.model_dump(exclude_unset=True) if budget else {}
            sweep.resume(sweep.setup.budget.model_copy(update=changes))
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/cancel")
    def cancel(sweep_id: str) -> SweepStatus:
        """Stop for good. The file stays, with all that is finished."""
        with locked(sweep_id) as sweep:
            sweep.cancel()
            return status_of(scheduler, sweep)

    @routes.post("/sweeps/{sweep_id}/rerun")
    def rerun(sweep_id: str, shards: Annotated[tuple[int, ...], Body(embed=True)] = ()) -> Rerun:
        """Enqueue the failed runs of these shards, or of all, from their checkpoints."""
        with locked(sweep_id) as sweep:
            return Rerun(id=sweep_id, runs=sweep.rerun(set(shards)))

    @routes.get("/sweeps/{sweep_id}/file", response_class=StreamingResponse)
    def download(sweep_id: str) -> Response:
        """The sweep file as it is at this moment."""
        with locked(sweep_id):
            pass
        with folder.snapshot(sweep_id) as copy:
            # Opened before its name goes, so that a dropped connection leaves nothing behind.
            size, file = copy.stat().st_size, copy.open("rb")

        def chunks() -> Iterator[bytes]:
            with file:
                yield from iter(lambda: file.read(1 << 20), b"")

        headers = {"Content-Length": str(size)}
        return StreamingResponse(chunks(), headers=headers, media_type="application/vnd.sqlite3")

    @routes.get("/workers")
    def workers() -> list[WorkerStatus]:
        with scheduler.lock:
            return scheduler.roster.statuses()

    return routes


def _monitoring(scheduler: Scheduler) -> APIRouter:
    routes, registry = APIRouter(tags=["monitoring"]), scheduler_registry(scheduler)

    @routes.get("/health")
    def health(response: Response) -> list[str]:
        """The causes that keep every sweep from moving. The status is 503 if there are any."""
        with scheduler.lock:
            response.status_code = 503 if scheduler.troubles else 200
            return list(scheduler.troubles)

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/targets")
    def targets() -> list[dict[str, list[str] | dict[str, str]]]:
        """The workers, for Prometheus's HTTP service discovery."""
        with scheduler.lock:
            scraped = [worker for worker in scheduler.roster.admitted if worker.metrics]
        return [{"targets": [address], "labels": {}} for address in {w.metrics for w in scraped}]

    return routes


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 400, f"{quote('.'.join(map(str, first['loc'])))}: {first['msg']}."
    elif isinstance(error, EvalmillError):
        status = 400 if isinstance(error, InputError) else 409 if type(error) is WrongState else 502
        detail = str(error)
    else:
        status, detail = 507, f"The scheduler cannot use its data folder: {error}."
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
