"""A worker's environments, each built when a sweep first needs it, while other runs go on."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from evalmill.wording import clip
from evalmill_sandbox import Sandbox
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT
from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.opening import Kind, Sandboxes
from evalmill_scheduler.protocol.allowance import Allowance
from evalmill_scheduler.protocol.messages import HeartbeatReply

log = logging.getLogger(__name__)

_LONGEST_CAUSE = 1500


class WorkerEnvironments:
    """The sandboxes. `served` names those whose runs it takes, and `unbuilt` those that failed."""

    def __init__(
        self, kind: Kind, slots: int | None, runtime: str | None, allowance: Allowance
    ) -> None:
        self.sandboxes = Sandboxes(kind, slots, runtime, self._note)
        self.served = {DEFAULT_ENVIRONMENT}
        self.unbuilt: dict[str, str] = {}
        self.build_round = ""
        self._allowance = allowance
        self._builds: dict[str, asyncio.Task[None]] = {}
        self._odd: set[str] = set()
        self._latest_word = ""

    @property
    def building(self) -> str:
        return self._latest_word if self._builds else ""

    def obey(self, reply: HeartbeatReply, ended: Callable[[], Awaitable[None]]) -> None:
        """`ended` is called after each build, however it went."""
        if reply.build_round != self.build_round:
            self.build_round, self.unbuilt = reply.build_round, {}
        for name, fingerprint in reply.environments.items():
            if sandbox := self.sandboxes.opened.get(name):
                self._compare(name, sandbox, fingerprint)
            elif name not in self._builds and name not in self.unbuilt:
                self._builds[name] = asyncio.create_task(self._build(name, ended))

    def _compare(self, name: str, sandbox: Sandbox, fingerprint: str) -> None:
        if fingerprint == sandbox.fingerprint:
            self.served.add(name)
        elif fingerprint and (name in self.served or name not in self._odd):
            self.served.discard(name)
            self._odd.add(name)
            log.error(
                "takes no runs in the environment %s: here it is %s, and the cluster's is %s. "
                "Pin its requirements, or give the workers the same image.",
                *(name, sandbox.fingerprint, fingerprint),
            )

    async def _build(self, name: str, ended: Callable[[], Awaitable[None]]) -> None:
        self._latest_word = ""
        if not (why := self._allowance.refusal(name)):
            try:
                await self.sandboxes.get(name)
            except SandboxError as error:
                why = str(error)
            except Exception as error:
                why = f"{type(error).__name__}: {error}"
        del self._builds[name]
        if why:
            log.error("cannot have the environment %s: %s", name, why)
            self.unbuilt[name] = clip(why, _LONGEST_CAUSE)
        await ended()

    def _note(self, message: str) -> None:
        log.warning("%s", message)
        self._latest_word = clip(message, _LONGEST_CAUSE)

    async def close(self) -> None:
        builds = list(self._builds.values())
        for build in builds:
            build.cancel()
        await asyncio.gather(*builds, return_exceptions=True)
