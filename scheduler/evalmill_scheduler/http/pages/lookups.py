"""What the pages ask of the scheduler. However many are open, that takes a tenth of its time."""

import asyncio
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cachetools import TTLCache
from fastapi import HTTPException

from evalmill.report.page.traces import run_trace
from evalmill.sweepfile import SweepReader
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.http.pages.time_share import TimeShare
from evalmill_scheduler.status import SweepStatus, SweepSummary

T = TypeVar("T")

_SHARE = 0.1
# So much rest may be put off, so that a few clicks in a row are answered at once.
_CREDIT_SECONDS = 2.0
_FRESH_SECONDS = 1.0


class Lookups:
    """Each holds the scheduler's lock or its interpreter, so they take turns and are shared."""

    def __init__(self, folder: DataFolder, clock: Callable[[], float] = time.monotonic) -> None:
        self._folder, self._turn = folder, asyncio.Lock()
        self._share = TimeShare(_SHARE, clock)
        self._recent = TTLCache[object, Any](32, _FRESH_SECONDS, clock)

    async def summaries(self) -> list[SweepSummary]:
        return await self._shared("summaries", self._folder.summaries)

    async def status(self, named: str) -> SweepStatus:
        return await self._shared(("status", named), lambda: self._folder.status(named))

    async def trace(self, named: str, cell: int, problem: int, sample: int) -> bytes:
        """One finished run, as JSON. `cell` and `problem` are places, from 0."""

        def read() -> bytes:
            with SweepReader(file_of(self._folder, named)) as reader:
                for its in reader.cells()[cell:][:1]:
                    for task_id in its.problems[problem:][:1]:
                        for run in reader.runs(its, problem=task_id, sample=sample):
                            return json.dumps(run_trace(run, its)).encode()
            raise HTTPException(404, "This run has no result now.")

        return await self._shared((named, cell, problem, sample), read)

    async def _shared(self, key: object, look_up: Callable[[], T]) -> T:
        found: T | None = self._recent.get(key)
        if found is None:
            async with self._turn:
                if (found := self._recent.get(key)) is None:
                    await asyncio.sleep(self._share.rest - _CREDIT_SECONDS)
                    with self._share.working():
                        found = self._recent[key] = await asyncio.to_thread(look_up)
        return found


def file_of(folder: DataFolder, named: str) -> Path:
    """The sweep's own file, in the mode in which a long read does not block its writer."""
    with folder.locked(named) as sweep:
        sweep.writer.use_log()
        return sweep.writer.path
