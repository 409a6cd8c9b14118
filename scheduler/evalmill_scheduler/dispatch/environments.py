"""The environments that sweeps need: which workers have each, and which cannot."""

import secrets
from collections.abc import Collection, Sequence

from evalmill_scheduler.protocol.messages import Heartbeat


class ClusterEnvironments:
    """The cluster's fingerprint of each needed environment, or "" while no worker has it.

    Two workers may build one differently. Only those with the cluster's fingerprint get its runs.
    """

    def __init__(self) -> None:
        self.fingerprints: dict[str, str] = {}
        self.build_round = secrets.token_hex(4)
        self._workers: Sequence[Heartbeat] = ()

    def survey(
        self,
        needed: Collection[str],
        workers: Sequence[Heartbeat],
        pins: Collection[tuple[str, str]],
    ) -> None:
        """`pins` holds the environments and sandboxes that running sweeps were graded with."""
        self._workers = workers
        self.fingerprints = {name: self._choose(name, pins) for name in sorted(needed)}

    def _choose(self, name: str, pins: Collection[tuple[str, str]]) -> str:
        offered = [each.fingerprints[name] for each in self._workers if name in each.fingerprints]
        pinned = [pin for environment, pin in pins if environment == name]
        for liked in (self.fingerprints.get(name), *pinned):
            if liked and liked in offered:
                return liked
        if pinned and self.builders(name):
            # One of them may yet come up with the sandbox that the sweep has had.
            return ""
        return offered[0] if offered else ""

    def lacking(self, names: Collection[str]) -> list[str]:
        return [name for name in names if not self.fingerprints.get(name)]

    def takers(self, name: str) -> list[Heartbeat]:
        ours = self.fingerprints.get(name, "")
        return [each for each in self._workers if each.fingerprints.get(name) == ours]

    def builders(self, name: str) -> list[Heartbeat]:
        without = (each for each in self._workers if name not in each.fingerprints)
        return [e for e in without if e.build_round != self.build_round or name not in e.unbuilt]

    def failure(self, name: str) -> str:
        """Why no worker has it, once each has tried."""
        if not self._workers or self.fingerprints.get(name) != "" or self.builders(name):
            return ""
        return f"No worker has the environment {name!r}. {self._workers[0].unbuilt[name]}"

    def forget_failures(self) -> None:
        self.build_round = secrets.token_hex(4)
