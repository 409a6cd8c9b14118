"""Lending stored tests to those who judge with them, only so many bytes at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from evalmill.benchmarks.store import TestStore
from evalmill.benchmarks.tiers import Piece, Test, unpack

ReadStored = Callable[[str], Awaitable[bytes]]

# A piece is held several times over on its way to a sandbox and back.
_LEAST_BYTES = 32 << 20
_BYTES_PER_SLOT = 8 << 20


async def read_from_cache(digest: str) -> bytes:
    return await asyncio.to_thread(TestStore().read, digest)


class Lender:
    """First come, first served. A piece that is larger than all the room goes alone."""

    def __init__(self) -> None:
        self._lent = 0
        self._turn = asyncio.Lock()
        self._returned = asyncio.Event()

    @contextlib.asynccontextmanager
    async def lend(self, read: ReadStored, slots: int, piece: Piece) -> AsyncIterator[list[Test]]:
        room = max(_LEAST_BYTES, slots * _BYTES_PER_SLOT)
        async with self._turn:
            while self._lent and self._lent + piece.size > room:
                self._returned.clear()
                await self._returned.wait()
            self._lent += piece.size
        tests: list[Test] = []
        try:
            tests += unpack(await read(piece.digest))
            yield tests
        finally:
            tests.clear()
            self._lent -= piece.size
            self._returned.set()
