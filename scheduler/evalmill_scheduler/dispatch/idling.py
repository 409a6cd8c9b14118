"""Why a model's slots are idle while runs wait for them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from evalmill.wording import counted
from evalmill_scheduler.dispatch.lanes import Lane
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import EndpointNews, Heartbeat
from evalmill_scheduler.status import Idleness

IdleCause = Literal[
    "replica_out",
    "worker_cut_off",
    "backing_off",
    "rate_limit",
    "retrying",
    "sandboxes_full",
    "too_few_runs",
    "worker_busy",
    "scheduler_busy",
    "runs_held_back",
]
_Found = tuple[IdleCause, str, str]

# Heartbeats are snapshots, and in any of them a few slots are between two requests.
_FULL_SHARE = 0.9
_SURVEYS_IN_A_ROW = 3
_LONGEST_WHY = 300


class Idling:
    """`found` has the causes as of the latest survey."""

    def __init__(self) -> None:
        self.found: list[Idleness] = []
        self._idle_surveys: dict[str, int] = {}

    def survey(
        self,
        endpoints: Iterable[Endpoint],
        lanes: Sequence[Lane],
        workers: Sequence[Heartbeat],
        *,
        behind: bool,
    ) -> None:
        """`lanes` are those that can go on. A scheduler that is `behind` has results to record."""
        before, self._idle_surveys, self.found = self._idle_surveys, {}, []
        for endpoint in endpoints:
            slots = _Slots(endpoint, workers)
            its = [lane for lane in lanes if lane.endpoint == endpoint.name]
            if not (slots.held_up or any(lane.in_flight or lane.has_more for lane in its)):
                continue
            causes = list(slots.sick_parts())
            unsent = any(lane.has_more for lane in its) or slots.queued(its)
            if workers and slots.idle and (slots.held_up or unsent):
                surveys = self._idle_surveys[endpoint.name] = before.get(endpoint.name, 0) + 1
                if surveys >= _SURVEYS_IN_A_ROW:
                    causes += list(slots.shortages(behind)) or ([] if causes else [_HELD_BACK])
            self.found += [
                Idleness(endpoint=endpoint.name, cause=cause, part=part, detail=detail)
                for cause, part, detail in causes
            ]


_HELD_BACK: _Found = (
    "runs_held_back",
    "",
    "The runs that are left wait for others: for a first generation that cells share, for a sweep "
    "of a higher priority, for a worker with their environment, or for a lease to lapse.",
)


class _Slots:
    """One endpoint's slots, by the workers' latest heartbeats."""

    def __init__(self, endpoint: Endpoint, workers: Sequence[Heartbeat]) -> None:
        self._endpoint, self._workers = endpoint, workers
        self._news = [each.endpoints.get(endpoint.name, EndpointNews()) for each in workers]
        self._in_flight = sum(news.in_flight for news in self._news)
        self._waiting = sum(news.waiting for news in self._news)
        self._pausing = sum(news.pausing for news in self._news)
        self.held_up = bool(self._waiting or self._pausing)
        self.idle = self._in_flight < _FULL_SHARE * endpoint.max_concurrent

    def queued(self, lanes: Sequence[Lane]) -> bool:
        """Whether some run that has had no reply is neither at the server nor in line for it."""
        return sum(lane.in_flight - lane.answered for lane in lanes) > self._in_flight

    def sick_parts(self) -> Iterator[_Found]:
        pairs = list(zip(self._workers, self._news, strict=True))
        reaching = [news for news in self._news if not news.unusable]
        for worker, news in pairs if reaching else ():
            if news.unusable:
                told = (
                    f"The worker {worker.worker} cannot use the endpoint, and hands its runs back."
                )
                yield "worker_cut_off", worker.worker, f"{told} {news.unusable[:_LONGEST_WHY]}"
        told_by = reaching or self._news
        for url, why in {u: w for news in told_by for u, w in news.replicas.items()}.items():
            told = f"The replica {url} is out, and is tried now and then."
            yield "replica_out", url, f"{told} {why[:_LONGEST_WHY]}"

    def shortages(self, behind: bool) -> Iterator[_Found]:
        endpoint, most = self._endpoint, self._endpoint.max_concurrent
        busy = f"{self._in_flight:,} of {most:,} slots are busy"
        fault = next((news.fault for news in self._news if news.fault), "")[:_LONGEST_WHY]
        limit = min((news.limit for news in self._news if news.waiting), default=most)
        if limit < _FULL_SHARE * most:
            told = f"{busy}: the server pushed back, so the limit is {limit:,} for now."
            yield "backing_off", "", f"{told} {fault}"
        elif self._waiting and (rate := endpoint.requests_per_minute):
            yield "rate_limit", "", f"{busy}: the endpoint allows {rate:g} requests a minute."
        if self._pausing:
            told = f"{busy}, and a retry is awaited for {counted(self._pausing, 'request')}."
            yield "retrying", "", f"{told} {fault}"
        if behind or any(news.uncounted for news in self._news):
            yield "scheduler_busy", "", f"{busy}: the scheduler is behind with recording results."
        for worker in self._workers:
            if found := self._shortage_of(worker):
                yield found[0], worker.worker, f"{busy}: the worker {worker.worker} {found[1]}"

    def _shortage_of(self, worker: Heartbeat) -> tuple[IdleCause, str] | None:
        if worker.busy:
            return "worker_busy", "is short of CPU. Start another."
        if self._waiting or len(worker.held) < _FULL_SHARE * worker.capacity:
            return None
        if 2 * worker.testing > len(worker.held):
            runs, slots = counted(worker.testing, "run"), counted(worker.slots, "sandbox slot")
            told = f"holds {runs} for its {slots}."
            return "sandboxes_full", f"{told} Add cores or workers, or raise --runs."
        told = f"holds all the {worker.capacity:,} runs that it may."
        return None if self._pausing else ("too_few_runs", f"{told} Raise --runs, or add workers.")
