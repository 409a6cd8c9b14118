"""The latest figures of each sweep that somebody is looking at, and when they are renewed."""

import asyncio
import hashlib
import logging
import math
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cachetools import LRUCache, TTLCache
from fastapi import HTTPException

from evalmill.errors import EvalmillError
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.http.pages.build import build
from evalmill_scheduler.http.pages.lookups import file_of
from evalmill_scheduler.http.pages.time_share import TimeShare
from evalmill_scheduler.status import SweepStatus

log = logging.getLogger(__name__)

_SHARE = 0.25
# So much rest may be put off for a page that is still blank, or whose sweep has stopped.
_CREDIT_SECONDS = 60.0
_WATCHED_SECONDS, _RETRY_SECONDS = 10.0, 30.0
_MOST_BYTES, _MOST_SWEEPS = 64 << 20, 1000


@dataclass(frozen=True)
class Figures:
    """After a `fault`, those from before it. `version` is empty while there are none."""

    gzipped: bytes = b""
    version: str = ""
    fault: str = ""
    progress: object = None
    built_at: float = -math.inf


class FigureCache:
    """One build at a time, a quarter of the time, and none while nobody asks."""

    def __init__(self, folder: DataFolder, clock: Callable[[], float] = time.monotonic) -> None:
        self._folder, self._clock = folder, clock
        self._share = TimeShare(_SHARE, clock)
        self._kept = LRUCache[tuple[str, str], Figures](_MOST_BYTES, _size)
        self._watched = TTLCache[str, SweepStatus](_MOST_SWEEPS, _WATCHED_SECONDS, clock)
        self._building: asyncio.Task[None] | None = None

    def latest(self, sweep: SweepStatus) -> Figures:
        """Never waits. If they are out of date, a later call has newer ones."""
        self._watched[sweep.id] = sweep
        idle = self._building is None or self._building.done()
        if idle and (due := list(filter(self._is_due, self._watched.values()))):
            oldest = min(due, key=lambda each: self._of(each).built_at)
            self._building = asyncio.create_task(self._renew(oldest))
        return self._of(sweep)

    def _of(self, sweep: SweepStatus) -> Figures:
        return self._kept.get(_key(sweep), Figures())

    def _is_due(self, sweep: SweepStatus) -> bool:
        if sweep.state == "damaged":
            return False
        kept = self._of(sweep)
        if kept.fault:
            outdated = self._clock() - kept.built_at >= _RETRY_SECONDS
        else:
            outdated = kept.progress != _progress(sweep)
        routine = bool(kept.version) and sweep.state == "running"
        return outdated and self._share.rest <= (0 if routine else _CREDIT_SECONDS)

    async def _renew(self, sweep: SweepStatus) -> None:
        with self._share.working():
            try:
                gzipped = await build(await asyncio.to_thread(file_of, self._folder, sweep.id))
                figures = Figures(gzipped, hashlib.sha256(gzipped).hexdigest()[:16])
            except (EvalmillError, HTTPException, sqlite3.Error, OSError) as error:
                fault = error.detail if isinstance(error, HTTPException) else str(error)
                if fault != self._of(sweep).fault:
                    log.warning("no figures for its page: %s", fault, extra={"sweep": sweep.id})
                figures = replace(self._of(sweep), fault=fault)
        self._kept[_key(sweep)] = replace(
            figures, progress=_progress(sweep), built_at=self._clock()
        )


def _key(sweep: SweepStatus) -> tuple[str, str]:
    """A sweep that is deleted and sent again has the same id."""
    return sweep.id, sweep.created


def _progress(sweep: SweepStatus) -> object:
    cells = [(cell.label, cell.stopped) for cell in sweep.cells]
    return sweep.state, sweep.runs.done, sweep.runs.failed, cells, sweep.failures, sweep.notes


def _size(figures: Figures) -> int:
    return min(len(figures.gzipped) + _MOST_BYTES // _MOST_SWEEPS, _MOST_BYTES)
