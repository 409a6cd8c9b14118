"""The workers that are alive, and whether each may work."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from evalmill.grading.grader import RULES
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT
from evalmill_scheduler.protocol.messages import Batch, Heartbeat
from evalmill_scheduler.status import WorkerStatus

log = logging.getLogger(__name__)

# A refused worker exits at once. It stays on show for this long, so that `status` can tell why.
_REFUSAL_SECONDS = 60.0
_MOST_REMEMBERED = 10_000


@dataclass
class KnownWorker:
    """A worker's latest heartbeat, when it came, and why the worker is refused, if it is."""

    heartbeat: Heartbeat
    heard: float
    refusal: str


class Roster:
    """The workers that the scheduler has heard from, and the last batch recorded of each."""

    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._version = version("evalmill")
        self.members: dict[str, KnownWorker] = {}
        self.recorded: dict[str, int] = {}

    @property
    def admitted(self) -> list[Heartbeat]:
        return [member.heartbeat for member in self.members.values() if not member.refusal]

    @property
    def working(self) -> list[Heartbeat]:
        return [worker for worker in self.admitted if worker.phase == "working"]

    @property
    def outages(self) -> dict[str, str]:
        """What is wrong with each endpoint that is down, and that no worker gets through to."""
        found = {name: why for worker in self.admitted for name, why in worker.outages.items()}
        working = self.working if found else []
        return {name: why for name, why in found.items() if all(name in _lost(w) for w in working)}

    def hear(self, heartbeat: Heartbeat, now: float, pins: Collection[tuple[str, str]]) -> None:
        """`pins` holds the environments and sandboxes that running sweeps were graded with."""
        worker = heartbeat.worker
        if known := self.members.get(worker):
            known.heartbeat, known.heard = heartbeat, now
        elif not self.admitted and now < self._lease and _is_a_stranger(heartbeat, pins):
            # After a restart, the workers that the sweeps had get the first word.
            return
        else:
            known = self.members[worker] = KnownWorker(heartbeat, now, self._refusal(heartbeat))
            if known.refusal:
                log.warning("refused a worker: %s", known.refusal, extra={"worker": worker})
            else:
                log.info("a worker joined", extra={"worker": worker})
        if heartbeat.phase == "gone" and not known.refusal:
            del self.members[worker]
            log.info("a worker left", extra={"worker": worker})

    def _refusal(self, heartbeat: Heartbeat) -> str:
        if (heartbeat.version, heartbeat.rules) != (self._version, RULES):
            return (
                f"It runs evalmill {heartbeat.version} (rules {heartbeat.rules or 'unknown'}), and "
                f"the scheduler {self._version} (rules {RULES}). Install the same version on both."
            )
        for other in self.admitted[:1]:
            its, ours = (each.fingerprints.get(DEFAULT_ENVIRONMENT) for each in (heartbeat, other))
            if its != ours:
                return (
                    f"Its sandbox ({its}) is not the cluster's ({ours}), so their verdicts could "
                    "differ. Give it the same sandbox image, or stop the other workers first."
                )
        return ""

    def drop_silent(self, now: float) -> None:
        for worker, member in list(self.members.items()):
            if now - member.heard > (_REFUSAL_SECONDS if member.refusal else self._lease):
                del self.members[worker]
                if not member.refusal:
                    log.warning("a worker went silent", extra={"worker": worker})
        while len(self.recorded) > _MOST_REMEMBERED:
            del self.recorded[next(iter(self.recorded))]

    def in_order(self, batches: Iterable[Batch]) -> tuple[list[Batch], bool]:
        """Each worker's next batches, without repeats, and whether one went missing."""
        last: dict[str, int] = {}
        fresh, gap = [], False
        for batch in batches:
            known = last.get(batch.worker, self.recorded.get(batch.worker, batch.recorded))
            if batch.number == max(known, batch.recorded) + 1:
                last[batch.worker] = batch.number
                fresh.append(batch)
            elif batch.number > known:
                gap = True
        return fresh, gap

    def statuses(self) -> list[WorkerStatus]:
        return [
            WorkerStatus(
                id=worker,
                version=member.heartbeat.version,
                sandbox=member.heartbeat.sandbox,
                fingerprint=member.heartbeat.fingerprint,
                capacity=member.heartbeat.capacity,
                runs=len(member.heartbeat.held),
                draining=member.heartbeat.phase == "draining",
                refusal=member.refusal or None,
                cut_off=member.heartbeat.resting,
            )
            for worker, member in sorted(self.members.items())
        ]


class Reach:
    """Which endpoints each worker gets through to, so that one that is cut off can step aside."""

    def __init__(self, workers: Sequence[Heartbeat], environments: Mapping[str, str]) -> None:
        """Only a worker that has the cluster's `environments` can stand in for another."""
        self.doubted = tuple({name: None for worker in workers for name in worker.outages})
        needed = {pair for pair in environments.items() if pair[1]}
        able = [each for each in workers if needed <= each.fingerprints.items()]
        self._lost = {each.worker: _lost(each) for each in able}
        self._losses = Counter(name for names in self._lost.values() for name in names)
        self._sound = sum(not names for names in self._lost.values())
        self._kinds = {frozenset(names) for names in self._lost.values()}

    def reached_without(self, worker: str, endpoints: Iterable[str]) -> tuple[str, ...]:
        its, others = self._lost.get(worker, ()), len(self._lost) - (worker in self._lost)
        return tuple(name for name in endpoints if self._losses[name] - (name in its) < others)

    def can_spare(self, worker: str) -> bool:
        """An endpoint that is down for all must not keep a cut-off worker taking runs."""
        its = self._lost.get(worker)
        return self._sound > (its == set()) or any(kind < (its or set()) for kind in self._kinds)


def _lost(worker: Heartbeat) -> set[str]:
    return {*worker.outages, *(name for name, news in worker.endpoints.items() if news.unusable)}


def _is_a_stranger(heartbeat: Heartbeat, pins: Collection[tuple[str, str]]) -> bool:
    """An environment that it has not opened yet says nothing either way."""
    pinned = {name for name, _ in pins}
    its = {pair for pair in heartbeat.fingerprints.items() if pair[0] in pinned}
    return bool(its) and its.isdisjoint(pins)
