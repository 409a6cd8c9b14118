"""What `report`, `show` and `compare` fetch of a sweep: its file without the problems' tests."""

import asyncio
from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from evalmill.files.writing import draft_in
from evalmill.sweepfile.results_copy import copy_results

# Each takes room in the data folder until it is sent, and whoever has a link may ask for one.
MOST_COPIES = 2


class ResultsFile(Response):
    def __init__(self, path: Path, turns: asyncio.Semaphore) -> None:
        super().__init__()
        self._path, self._turns = path, turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._turns:
            with draft_in(self._path.parent) as copy:
                await asyncio.to_thread(copy_results, self._path, copy)
                await FileResponse(copy, media_type="application/vnd.sqlite3")(scope, receive, send)
