"""Work on other threads and side by side, and async work from blocking code."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, Generic, TypeVar

import anyio
from anyio.lowlevel import RunVar

T = TypeVar("T")

# Reading a shorter text takes about as long as starting a thread.
_SHORT_TEXT = 4000
# Readers hold the interpreter's lock, so more would only take time from the loop. The second is
# for when one text takes long. Each loop has its own, so that a nested run cannot deadlock.
_MOST_READERS = 2
_readers: RunVar[anyio.CapacityLimiter] = RunVar("readers")


async def in_thread(function: Callable[[], T]) -> T:
    """Each call gets a thread: a pool would cap the runs in flight, and deadlock nested ones."""
    return await asyncio.wrap_future(_start_thread(function))


async def off_loop_if_long(read: Callable[[str], T], text: str) -> T:
    """Long texts wait their turn. The loop hands out the turns, so it gets its own between them."""
    if len(text) <= _SHORT_TEXT:
        return read(text)
    if (readers := _readers.get(None)) is None:
        _readers.set(readers := anyio.CapacityLimiter(_MOST_READERS))
    await readers.acquire_on_behalf_of(turn := object())
    try:
        reading = asyncio.wrap_future(_start_thread(lambda: read(text)))
    except BaseException:
        readers.release_on_behalf_of(turn)
        raise
    # A thread cannot be cancelled, so it keeps its turn until it ends.
    reading.add_done_callback(lambda _: readers.release_on_behalf_of(turn))
    return await asyncio.shield(reading)


def _start_thread(function: Callable[[], T]) -> concurrent.futures.Future[T]:
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:
            # An asyncio future cannot hold StopIteration, and whoever awaits it would hang.
            wrapped = RuntimeError("a function called by the harness raised StopIteration")
            wrapped.__cause__ = error
            future.set_exception(wrapped)
        except BaseException as error:
            future.set_exception(error)

    # A daemon, so that Ctrl-C does not wait for a call that hangs.
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also where a loop is already running, as in a notebook."""
    return asyncio.run(work) if running_loop() is None else _run_on_another_thread(work)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _run_on_another_thread(work: Coroutine[Any, Any, T]) -> T:
    started: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()

    async def main() -> T:
        task = asyncio.create_task(work)
        started.set_result(task)
        return await task

    finished = _start_thread(lambda: asyncio.run(main()))
    try:
        return finished.result()
    except KeyboardInterrupt:
        task = started.result()
        with contextlib.suppress(RuntimeError):
            task.get_loop().call_soon_threadsafe(task.cancel)
        concurrent.futures.wait([finished])
        raise


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run all at once. If one raises, the others still finish, so what they paid for is kept."""
    jobs = list(jobs)
    if len(jobs) == 1:
        return [await jobs[0]]
    results = []
    for outcome in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


async def side_by_side(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run all at once. The first that raises stops the others."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None


async def cancelled_once(work: Coroutine[Any, Any, T]) -> T:
    """Await `work` with asyncio's way of cancelling.

    The caller may run under anyio, which cancels again at every `await`. That would cut short the
    `finally` blocks of agents and sandboxes.
    """
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])
        raise


class SingleFlight(Generic[T]):
    """Work that several ask for at once, done by the first, or by the next if that is cancelled."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Future[T]] = {}

    async def run(self, key: str, work: Callable[[], Awaitable[T]]) -> T:
        while (running := self._running.get(key)) is not None:
            await asyncio.wait([running])
            if not running.cancelled():
                return running.result()
        running = self._running[key] = asyncio.get_running_loop().create_future()
        try:
            running.set_result(await work())
        except Exception as error:
            running.set_exception(error)
        finally:
            running.cancel()
            del self._running[key]
        return running.result()
