"""Choosing a sandbox, and closing it whatever happens."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Literal, get_args

from evalmill_sandbox.boxes.box import Launcher
from evalmill_sandbox.boxes.local import LocalLauncher, UnsafeLauncher
from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.pool import Sandbox

Kind = Literal["auto", "docker", "local", "unsafe"]
_Notify = Callable[[str], None]


@contextlib.asynccontextmanager
async def open_sandbox(
    kind: Kind = "auto",
    *,
    slots: int | None = None,
    runtime: str | None = None,
    notify: _Notify | None = None,
) -> AsyncIterator[Sandbox]:
    """A sandbox that is known to work, with one slot a core unless told otherwise.

    "auto" is Docker, or failing that bubblewrap, and never "unsafe". `runtime` names a Docker
    runtime, such as gVisor's "runsc". `notify` gets what a user should hear, from any thread.
    """
    if kind not in get_args(Kind):
        raise SandboxError(f"There is no sandbox {kind!r}: choose {', '.join(get_args(Kind))}.")
    if slots is not None and slots < 1:
        raise SandboxError(f"A sandbox needs at least one slot, not {slots}.")
    if runtime is not None and kind in ("local", "unsafe"):
        raise SandboxError(f"The runtime {runtime!r} needs the Docker sandbox, not the {kind} one.")
    sandbox = await _choose(kind, slots or _cores(), runtime, notify or (lambda message: None))
    try:
        yield sandbox
    finally:
        await _close(sandbox)


async def _choose(kind: Kind, slots: int, runtime: str | None, notify: _Notify) -> Sandbox:
    if kind == "unsafe":
        return await _open(UnsafeLauncher, slots)
    if kind == "local":
        return await _open_local(slots)
    try:
        return await _open(lambda: _docker(runtime, notify), slots)
    except SandboxError as no_docker:
        # Whoever named a runtime or an image asked for that isolation and no other.
        if kind == "docker" or runtime or os.environ.get("EVALMILL_SANDBOX_IMAGE"):
            raise
        try:
            sandbox = await _open_local(slots)
        except SandboxError as no_local:
            raise SandboxError(
                f"There is no sandbox to run code in. {no_docker} {no_local} Start Docker, or "
                "install bubblewrap. The sandbox named `unsafe` runs code with no isolation."
            ) from no_local
        notify(f"Using the local sandbox (bubblewrap). {no_docker}")
        return sandbox


def _docker(runtime: str | None, notify: _Notify) -> Launcher:
    from evalmill_sandbox.boxes.containers import DockerLauncher

    return DockerLauncher(runtime, notify)


async def _open_local(slots: int) -> Sandbox:
    # The kernel does not limit root's threads. Root in a user namespace may have no other user.
    if os.geteuid() == 0:
        with contextlib.suppress(SandboxError):
            return await _open(lambda: LocalLauncher(other_user=True), slots)
    return await _open(lambda: LocalLauncher(other_user=False), slots)


async def _open(make: Callable[[], Launcher], slots: int) -> Sandbox:
    made: Future[Launcher] = Future()

    def prepare() -> None:
        if made.set_running_or_notify_cancel():
            try:
                made.set_result(make())
            except BaseException as error:
                made.set_exception(error)

    # A daemon, so that Ctrl-C need not wait for an image to be built.
    threading.Thread(target=prepare, name="sandbox-prepare", daemon=True).start()
    sandbox = Sandbox(await asyncio.wrap_future(made), slots)
    try:
        await sandbox.open()
    except BaseException:
        await _close(sandbox)
        raise
    return sandbox


async def _close(sandbox: Sandbox) -> None:
    closing = asyncio.create_task(sandbox.close())
    try:
        await asyncio.shield(closing)
    except asyncio.CancelledError:
        await closing
        raise


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
