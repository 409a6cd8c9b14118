"""Verdicts, executions and reference outputs that need not be computed again."""

import asyncio
import json
import marshal
from collections.abc import Awaitable, Callable, MutableMapping
from pathlib import Path
from typing import Protocol

from cachetools import LRUCache

from evalmill.concurrency import SingleFlight
from evalmill.execution import Execution
from evalmill.files.cache_folder import cache_folder
from evalmill.grading.disk import Disk
from evalmill.grading.stored import Lender
from evalmill.testkinds.kind import Tests
from evalmill.verdict import Verdict
from evalmill_sandbox.boxes.host import denials
from evalmill_sandbox.runner.wire import FORMAT

_VERDICTS_IN_MEMORY = 4 << 20
_EXECUTIONS_IN_MEMORY = 8 << 20
_TESTS_IN_MEMORY = 96 << 20
_BUILDS_IN_MEMORY = 64 << 20
_ENTRY_BYTES = 400


class SharedVerdicts(Protocol):
    """A cluster's store of verdicts, through which only one worker computes each."""

    async def once(self, key: str, compute: Callable[[], Awaitable[str]]) -> str: ...


class GradingCache:
    """Verdicts and reference outputs: in memory, then on disk, then `shared`.

    Executions are kept as verdicts are, but may be large, so they are not shared.
    With `max_bytes=0` nothing goes to disk.
    `misses` counts the verdicts computed here, and `hits` those that did not have to be.
    """

    def __init__(
        self,
        folder: Path | None = None,
        *,
        shared: SharedVerdicts | None = None,
        max_bytes: int = 512 << 20,
    ) -> None:
        self.hits = 0
        self.misses = 0
        self.lender = Lender()
        self._shared = shared
        self._verdicts = LRUCache[str, Verdict](_VERDICTS_IN_MEMORY, _verdict_size)
        self._tests = LRUCache[str, Tests](_TESTS_IN_MEMORY, _tests_size)
        self._executions = LRUCache[str, bytes](_EXECUTIONS_IN_MEMORY, _executions_size)
        self._builds: dict[str, LRUCache[str, bytes]] = {}
        self._executing: SingleFlight[bytes] = SingleFlight()
        self._judging: SingleFlight[Verdict] = SingleFlight()
        self._preparing: SingleFlight[Tests] = SingleFlight()
        # Apart, so that a flood of verdicts does not push out what is dear to compute.
        self._verdict_file = self._tests_file = None
        if max_bytes:
            folder = folder or cache_folder()
            self._verdict_file = Disk(folder / "verdicts-1.db", max_bytes // 2)
            self._tests_file = Disk(folder / "references-1.db", max_bytes // 2)

    def close(self) -> None:
        """Finish writing to disk."""
        for file in (self._verdict_file, self._tests_file):
            if file is not None:
                file.close()

    def _builds_in(self, sandbox: str) -> MutableMapping[str, bytes]:
        """Compiled programs, which stay in memory."""
        if sandbox not in self._builds:
            self._builds[sandbox] = LRUCache(
                _BUILDS_IN_MEMORY, lambda built: _ENTRY_BYTES + len(built)
            )
        return self._builds[sandbox]

    def recent_verdict(self, key: str) -> Verdict | None:
        return self._verdicts.get(key)

    async def verdict(
        self, key: str, compute: Callable[[], Awaitable[Verdict]], *, counted: bool = True
    ) -> Verdict:
        computed, shared = False, self._shared

        async def compute_text() -> str:
            nonlocal computed
            computed = True
            verdict = await compute()
            return json.dumps([verdict.passed, verdict.kind, verdict.reason, verdict.score])

        async def fetch() -> Verdict:
            text = self._verdict_file.get(key) if self._verdict_file else None
            if text is None:
                once = compute_text() if shared is None else shared.once(key, compute_text)
                text = (await once).encode()
                if self._verdict_file:
                    self._verdict_file.put(key, text)
            verdict = Verdict(*json.loads(text))
            self._verdicts[key] = verdict
            return verdict

        if (verdict := self._verdicts.get(key)) is None:
            with denials():
                verdict = await self._judging.run(key, fetch)
        self.misses += counted and computed
        self.hits += counted and not computed
        return verdict

    async def executions(
        self, key: str, compute: Callable[[], Awaitable[list[Execution]]]
    ) -> list[Execution]:
        """New objects for each caller, who may change their values."""

        async def fetch() -> bytes:
            data = self._verdict_file.get(key) if self._verdict_file else None
            if data is None:
                data = marshal.dumps([vars(each) for each in await compute()], FORMAT)
                if self._verdict_file:
                    self._verdict_file.put(key, data)
            self._executions[key] = data
            return data

        with denials():
            data = self._executions.get(key) or await self._executing.run(key, fetch)
        # These bytes were written here, and never by a sandbox.
        return [Execution(**fields) for fields in marshal.loads(data)]

    async def tests(
        self, key: str, compute: Callable[[], Awaitable[Tests]], load: Callable[[bytes], Tests]
    ) -> Tests:
        def read() -> Tests | None:
            data = self._tests_file.get(key) if self._tests_file else None
            return load(data) if data else None

        async def fetch() -> Tests:
            tests = await asyncio.to_thread(read)
            if tests is None:
                tests = await compute()
                if self._tests_file and (data := tests.to_bytes()):
                    self._tests_file.put(key, data)
            self._tests[key] = tests
            return tests

        with denials():
            return self._tests.get(key) or await self._preparing.run(key, fetch)


def _verdict_size(verdict: Verdict) -> int:
    return min(_ENTRY_BYTES + len(verdict.reason), _VERDICTS_IN_MEMORY)


def _executions_size(data: bytes) -> int:
    return min(_ENTRY_BYTES + len(data), _EXECUTIONS_IN_MEMORY)


def _tests_size(tests: Tests) -> int:
    """Even the largest stay until the next come: each of a problem's samples needs them."""
    return min(tests.size, _TESTS_IN_MEMORY)
