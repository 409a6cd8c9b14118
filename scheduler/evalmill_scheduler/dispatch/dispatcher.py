"""Keeping the workers fed, fairly, with no more runs in Redis than that takes."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import TypeVar

from evalmill_scheduler.dispatch.environments import ClusterEnvironments
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_scheduler.dispatch.leases import Dispatch, Leases
from evalmill_scheduler.dispatch.link import Link, RedisFull
from evalmill_scheduler.dispatch.live_sweep import LiveSweep
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.messages import Heartbeat, Released

# More would keep heartbeats and the API waiting.
_MOST_AT_ONCE = 1000
_HOW_TO_BUILD_AGAIN = "Once that is mended, `evalmill resume` tries again."


class Dispatcher:
    """The part of the scheduler that shares the queue among the lanes, and calls runs back."""

    def __init__(
        self,
        link: Link,
        leases: Leases,
        endpoints: Endpoints,
        environments: ClusterEnvironments,
        sweeps: Mapping[str, LiveSweep],
    ) -> None:
        self._environments = environments
        self._link, self._leases, self._sweeps = link, leases, sweeps
        self.use(endpoints)

    def use(self, endpoints: Endpoints) -> None:
        self._limits = {endpoint.name: endpoint.max_concurrent for endpoint in endpoints.all}

    def feed(self, workers: Sequence[Heartbeat], down: Container[str]) -> None:
        if not (workers := [each for each in workers if not each.resting]):
            return
        self._meet_environments()
        capacity = sum(worker.capacity for worker in workers)
        window = _window(capacity)
        shares = self._shares(window, self._demands(down, capacity))
        short = [lane for lane in shares if lane.has_more and lane.in_flight < shares[lane]]
        for lane in sorted(short, key=lambda lane: lane.in_flight):
            free = window - len(self._leases.dispatches)
            if (count := min(shares[lane] - lane.in_flight, free, _MOST_AT_ONCE)) > 0:
                sweep = self._sweeps[lane.sweep]
                with sweep.isolated():
                    self._send(sweep, lane, count if sweep.active else 0)
        if short and len(self._leases.dispatches) >= capacity:
            for lane, share in shares.items():
                if lane.in_flight > share:
                    self._recall(self._sweeps[lane.sweep], lane, keep=share)

    def _shares(self, window: int, demands: Mapping[Lane, int]) -> dict[Lane, int]:
        """Each priority gets what the higher ones leave, and nothing of an endpoint they fill."""
        tiers: defaultdict[int, dict[Lane, int]] = defaultdict(dict)
        for lane, demand in demands.items():
            tiers[self._sweeps[lane.sweep].priority][lane] = demand
        shares: dict[Lane, int] = {}
        claimed = Counter[str]()
        for _, tier in sorted(tiers.items(), reverse=True):
            for lane in [e for e in tier if claimed[e.endpoint] >= self._limits[e.endpoint]]:
                del tier[lane]
                # In a worker they would only wait, and use up a budget of seconds.
                self._recall(self._sweeps[lane.sweep], lane)
            for lane, share in lane_shares(window, tier).items():
                shares[lane], window = share, window - share
                claimed[lane.endpoint] += max(0, share - lane.answered) if lane.has_more else 0
        return shares

    def _meet_environments(self) -> None:
        """A sweep goes on once the cluster has all of its environments, and pauses if it cannot."""
        environments, failed = self._environments, False
        for sweep in self._sweeps.values():
            if not sweep.active:
                continue
            lacking = environments.lacking(sweep.environments)
            with sweep.isolated():
                if not lacking:
                    sweep.grade_with(environments.fingerprints)
                elif why := next(filter(None, map(environments.failure, lacking)), ""):
                    sweep.set_state("paused", f"environment_failed: {why} {_HOW_TO_BUILD_AGAIN}")
                    failed = True
                else:
                    # Runs in a queue that nobody reads would keep their place in the window.
                    for lane in sweep.lanes:
                        if lane.environment in lacking:
                            self._recall(sweep, lane)
        if failed:
            environments.forget_failures()

    def _demands(self, down: Container[str], capacity: int) -> dict[Lane, int]:
        sweeps = [each for each in self._sweeps.values() if each.active]
        ready = [each for each in sweeps if not self._environments.lacking(each.environments)]
        # Only finished cells can be without an endpoint in an active sweep.
        lanes = [lane for sweep in ready for lane in sweep.lanes if lane.endpoint]
        takers = {name: self._environments.takers(name) for name in {e.environment for e in lanes}}
        demands = {}
        for lane in lanes:
            its = takers[lane.environment]
            if lane.endpoint in down:
                # Runs that wait for a server must leave threads for those that need not.
                room = max(1, capacity // (2 * len(lanes)))
            else:
                room = 2 * self._limits[lane.endpoint] + 4 * sum(worker.slots for worker in its)
                # Runs that wait for a sandbox must not keep the next ones from the model.
                room += lane.answered
            room = min(room, _window(sum(worker.capacity for worker in its)))
            demands[lane] = room if lane.has_more else min(room, lane.in_flight)
        return demands

    def _send(self, sweep: LiveSweep, lane: Lane, count: int) -> None:
        if not (issued := sweep.issue(lane, count)):
            return
        dispatches = [dispatch for dispatch, _ in issued]
        for dispatch in dispatches:
            dispatch.redis_at_fault = True
        try:
            self._link.enqueue([ticket for _, ticket in issued], sweep.writer.problem_body)
        except RedisFull:
            self._link.withdraw([dispatch.id for dispatch in dispatches])
            raise
        self._leases.queued[lane.environment].extend(dispatches)
        for dispatch in dispatches:
            dispatch.redis_at_fault = False

    def recall_halted(self) -> None:
        for sweep in self._sweeps.values():
            if not sweep.active:
                self._recall(sweep)
            elif stops := sweep.progress.stops:
                self._call_back(sweep, [d for d in sweep.dispatches if d.run.cell in stops])

    def _recall(self, sweep: LiveSweep, lane: Lane | None = None, keep: int = 0) -> None:
        """All but the oldest `keep`."""
        out = (each for each in sweep.dispatches if lane in (None, each.lane) and not each.recalled)
        self._call_back(sweep, sorted(out, key=lambda each: each.token)[keep:])

    def _call_back(self, sweep: LiveSweep, out: Sequence[Dispatch]) -> None:
        """Those still queued end here; workers hand back the rest."""
        if not (dispatches := [each for each in out if not each.recalled]):
            return
        for dispatch in dispatches:
            dispatch.recalled = True
        untaken = self._link.withdraw([dispatch.id for dispatch in dispatches])
        sweep.record([(self._leases.dispatches[each], Released(each)) for each in untaken])


def _window(capacity: int) -> int:
    return capacity + max(8, capacity // 4)


K = TypeVar("K", bound=Hashable)


def fair_shares(total: int, demands: Mapping[K, int]) -> dict[K, int]:
    """Equal parts, where what a modest demand leaves goes to the others."""
    shares = {}
    for served, key in enumerate(sorted(demands, key=demands.__getitem__)):
        shares[key] = min(demands[key], -(-total // (len(demands) - served)))
        total -= shares[key]
    return shares


def lane_shares(window: int, demands: Mapping[Lane, int]) -> dict[Lane, int]:
    by_sweep: dict[str, dict[Lane, int]] = {}
    for lane, demand in demands.items():
        by_sweep.setdefault(lane.sweep, {})[lane] = demand
    wanted = {sweep: sum(lanes.values()) for sweep, lanes in by_sweep.items()}
    shares: dict[Lane, int] = {}
    for sweep, share in fair_shares(window, wanted).items():
        shares |= fair_shares(share, by_sweep[sweep])
    return shares
