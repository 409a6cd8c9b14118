"""The scheduler's HTTP API."""

import sqlite3
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from evalmill.errors import EvalmillError, InputError
from evalmill.sweepfile.faults import SweepDiskFull
from evalmill.wording import quote
from evalmill_scheduler.dispatch.file_faults import SharedFault
from evalmill_scheduler.dispatch.live_sweep import WrongState
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.http.access import Guard, Tokens
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.http.monitoring_routes import monitoring_routes
from evalmill_scheduler.http.pages.routes import page_routes
from evalmill_scheduler.http.sweep_routes import sweep_routes


def build_api(scheduler: Scheduler, folder: DataFolder, tokens: Tokens) -> FastAPI:
    api = FastAPI(title="evalmill", version=version("evalmill"), redoc_url=None)
    api.add_middleware(Guard, tokens=tokens)
    for error in (EvalmillError, RequestValidationError, sqlite3.Error, OSError):
        api.add_exception_handler(error, _explain)
    # The guard checks the token. This only gives the OpenAPI page a place to enter it.
    asks_for_token = [Depends(HTTPBearer(auto_error=False))]
    api.include_router(sweep_routes(scheduler, folder), prefix="/v1", dependencies=asks_for_token)
    api.include_router(monitoring_routes(scheduler))
    api.include_router(page_routes(folder, tokens))
    return api


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 400, f"{quote('.'.join(map(str, first['loc'])))}: {first['msg']}."
    elif isinstance(error, SharedFault | SweepDiskFull):
        status, detail = 507, str(error)
    elif isinstance(error, EvalmillError):
        status = 400 if isinstance(error, InputError) else 409 if type(error) is WrongState else 502
        detail = str(error)
    else:
        status, detail = 507, f"The scheduler cannot use its data folder: {error}."
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
