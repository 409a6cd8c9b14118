"""The worker's end of its lease keeper."""

import json
import os
import sys
from asyncio import create_subprocess_exec, subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from evalmill_scheduler.protocol.broker import Broker
from evalmill_workers.link import lease_keeper


class KeeperPipe:
    """Telling the keeper never waits. A worker whose keeper was killed goes on without one."""

    def __init__(self, process: subprocess.Process) -> None:
        assert process.stdin is not None
        self._pipe = process.stdin

    def beat(self, heartbeat: str, pause: float) -> None:
        self.tell(f"[{pause},{heartbeat}]")

    def claimed(self, dispatch: str) -> None:
        self.tell(json.dumps(dispatch))

    def tell(self, line: str) -> None:
        if not self._pipe.is_closing():
            self._pipe.write(f"{line}\n".encode())


@asynccontextmanager
async def keeping_leases(broker: Broker) -> AsyncIterator[KeeperPipe]:
    """The URL goes through the pipe, because anyone can read a command line."""
    argv = (sys.executable, "-P", lease_keeper.__file__)
    process = await create_subprocess_exec(*argv, stdin=subprocess.PIPE, start_new_session=True)
    try:
        redis = {"url": broker.url, "options": broker.client_options}
        pipe = KeeperPipe(process)
        pipe.tell(
            json.dumps(redis | {"channel": broker.channel("heartbeats"), "worker": os.getpid()})
        )
        yield pipe
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
