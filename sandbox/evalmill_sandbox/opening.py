"""Choosing a sandbox, and closing it whatever happens."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future
from typing import Literal, get_args

from evalmill_sandbox.boxes.box import Launcher
from evalmill_sandbox.boxes.local import LocalLauncher, UnsafeLauncher
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT, ENVIRONMENTS, Environment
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
    environment: str = DEFAULT_ENVIRONMENT,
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
    if environment not in ENVIRONMENTS:
        raise SandboxError(f"There is no environment {environment!r}. Upgrade evalmill.")
    notify = notify or (lambda message: None)
    sandbox = await _choose(kind, ENVIRONMENTS[environment], slots or cores(), runtime, notify)
    try:
        yield sandbox
    finally:
        await _close(sandbox)


@contextlib.asynccontextmanager
async def open_sandboxes(
    environments: Iterable[str], kind: Kind, slots: int | None, runtime: str | None, notify: _Notify
) -> AsyncIterator[dict[str, Sandbox]]:
    """A sandbox for each environment. Together they run `slots` programs at once."""
    async with contextlib.AsyncExitStack() as stack:
        opened, free = {}, asyncio.Semaphore(slots or cores())
        for name in dict.fromkeys(environments):
            one = open_sandbox(kind, slots=slots, runtime=runtime, notify=notify, environment=name)
            opened[name] = await stack.enter_async_context(one)
            opened[name].free_slots = free
        yield opened


async def _choose(
    kind: Kind, environment: Environment, slots: int, runtime: str | None, notify: _Notify
) -> Sandbox:
    if kind == "unsafe":
        return await _open(lambda: UnsafeLauncher(environment), slots)
    if kind == "local":
        return await _open_local(environment, slots)
    try:
        return await _open(lambda: _docker(environment, runtime, notify), slots)
    except SandboxError as no_docker:
        # Whoever named a runtime or an image asked for that isolation and no other.
        if kind == "docker" or runtime or os.environ.get("EVALMILL_SANDBOX_IMAGE"):
            raise
        try:
            sandbox = await _open_local(environment, slots)
        except SandboxError as no_local:
            raise SandboxError(
                f"There is no sandbox to run code in. {no_docker} {no_local} Start Docker, or "
                "install bubblewrap. The sandbox named `unsafe` runs code with no isolation."
            ) from no_local
        notify(f"Using the local sandbox (bubblewrap). {no_docker}")
        return sandbox


def _docker(environment: Environment, runtime: str | None, notify: _Notify) -> Launcher:
    from evalmill_sandbox.boxes.containers import DockerLauncher

    return DockerLauncher(environment, runtime, notify)


async def _open_local(environment: Environment, slots: int) -> Sandbox:
    # The kernel does not limit root's threads. Root in a user namespace may have no other user.
    if os.geteuid() == 0:
        with contextlib.suppress(SandboxError):
            return await _open(lambda: LocalLauncher(environment, other_user=True), slots)
    return await _open(lambda: LocalLauncher(environment, other_user=False), slots)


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


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
