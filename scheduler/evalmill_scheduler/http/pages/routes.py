"""The two pages, which hold no data and need no token, and the results that a reader fetches."""

import asyncio
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse

from evalmill.report.page.markup import CLOSING, REPORT_SCRIPTS, REPORT_STYLES, Markup, assets
from evalmill.wording import plain
from evalmill_scheduler.http.access import Tokens
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.http.pages.figure_cache import FigureCache
from evalmill_scheduler.http.pages.lookups import Lookups, file_of
from evalmill_scheduler.http.pages.results_file import MOST_COPIES, ResultsFile
from evalmill_scheduler.status import SweepSummary

_ROWS = 100
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
Place = Annotated[int, Query(ge=0, lt=1 << 31)]


def page_routes(folder: DataFolder, tokens: Tokens) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    lookups, cache = Lookups(folder), FigureCache(folder)
    copies = asyncio.Semaphore(MOST_COPIES)
    the_list = _markup(
        _own("list.html"), assets("elements.js", "theme.js") + _own("scheduler.js", "list.js")
    )
    the_report = _markup(
        assets("body.html"), assets(*REPORT_SCRIPTS) + _own("scheduler.js", "live.js")
    )

    @routes.api_route("/", methods=["GET", "HEAD"])
    async def list_page() -> Response:
        return _page(the_list, "Sweeps")

    @routes.api_route("/sweeps/{named}", methods=["GET", "HEAD"])
    async def report_page() -> Response:
        return _page(the_report, "Report")

    @routes.get("/v1/pages/token")
    async def token() -> Response:
        return _json({"token": tokens.for_browsers, "shareable": tokens.read is not None})

    @routes.get("/v1/pages/sweeps")
    async def sweeps(find: str = "", state: str = "", page: Place = 0) -> Response:
        every, words = await lookups.summaries(), find.strip().casefold()
        named = [s for s in reversed(every) if words in s.name.casefold() or words in s.id]
        found = [s for s in named if state in ("", s.state)]
        page = min(page, max(len(found) - 1, 0) // _ROWS)
        return _json(
            {
                "states": Counter(each.state for each in every),
                "found": len(found),
                "page": page,
                "first": page * _ROWS,
                "sweeps": [_summary(each) for each in found[page * _ROWS : (page + 1) * _ROWS]],
            }
        )

    @routes.get("/v1/pages/sweeps/{named}")
    async def progress(named: str) -> Response:
        status = await lookups.status(named)
        figures = cache.latest(status)
        causes = [(each.detail or each.cause) for each in status.obstacles]
        obstacles = [plain(text) for text in (*causes, *(each.detail for each in status.idle))]
        told = {"obstacles": obstacles, "version": figures.version, "fault": plain(figures.fault)}
        return _json(_summary(status) | told)

    @routes.get("/v1/pages/sweeps/{named}/figures")
    async def figures(named: str) -> Response:
        if not (gzipped := cache.latest(await lookups.status(named)).gzipped):
            raise HTTPException(503, "The figures are not worked out yet.")
        headers = _HEADERS | {"Content-Encoding": "gzip"}
        return Response(gzipped, headers=headers, media_type="application/json")

    @routes.get("/v1/pages/sweeps/{named}/run")
    async def run(named: str, cell: Place, problem: Place, sample: Place) -> Response:
        trace = await lookups.trace(named, cell, problem, sample)
        return Response(trace, headers=_HEADERS, media_type="application/json")

    @routes.get("/v1/pages/sweeps/{named}/results")
    def results(named: str) -> Response:
        return ResultsFile(file_of(folder, named), copies)

    return routes


def _own(*names: str) -> str:
    return assets(*names, package="evalmill_scheduler.http.pages")


def _markup(body: str, script: str) -> Markup:
    style = assets(*REPORT_STYLES) + _own("live.css")
    return Markup(body + _own("notices.html"), style, script, connects="'self'")


def _page(markup: Markup, title: str) -> Response:
    policy = {"Content-Security-Policy": f"{markup.policy}; frame-ancestors 'none'"}
    return HTMLResponse(markup.opening(title) + CLOSING, headers=_HEADERS | policy)


def _json(content: object) -> Response:
    return JSONResponse(content, headers=_HEADERS)


def _summary(sweep: SweepSummary) -> dict[str, Any]:
    return sweep.model_dump(include=set(SweepSummary.model_fields)) | {"name": plain(sweep.name)}
