"""What `report`, `show` and `compare` fetch of a sweep: its file without the problems' tests."""

import asyncio
from contextlib import suppress
from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.types import Message, Receive, Scope, Send

from evalmill.files.writing import draft_in
from evalmill.sweepfile.results_copy import copy_results

# Each takes room in the data folder until it is sent, and whoever has a link may ask for one.
MOST_COPIES = 2
# A client that has stopped reading would keep its turn from all the others.
_STALL_SECONDS = 30.0


class ResultsFile(Response):
    def __init__(self, path: Path, turns: asyncio.Semaphore) -> None:
        super().__init__()
        self._path, self._turns = path, turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(_STALL_SECONDS):
                await send(message)

        async with self._turns:
            with draft_in(self._path.parent) as copy:
                await asyncio.to_thread(copy_results, self._path, copy)
                response = FileResponse(copy, media_type="application/vnd.sqlite3")
                with suppress(TimeoutError):
                    await response(scope, receive, send_in_time)
