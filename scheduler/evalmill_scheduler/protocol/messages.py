"""What the scheduler and its workers say to each other, as JSON over Redis.

A heartbeat and its reply must stay readable across versions, since that is how a worker of
another version learns that it is refused: their fields only get added, with defaults.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Discriminator

from evalmill.loop.journal import Entry
from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings, Terms
from evalmill.sweepfile.encoding import Codec
from evalmill.sweepfile.records import RunRecord
from evalmill_scheduler.protocol.endpoints import Endpoint

FailureCause = Literal[
    "retries_exhausted",
    "server_down",
    "withheld",
    "other_model",
    "refused",
    "context_overflow",
    "sandbox",
    "benchmark",
    "tests_missing",
    "worker_lost",
    "exception",
]
PutOff = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Charge:
    """The retries that a request has used up, its timeouts, and the worker of its latest fault.

    `refusals` counts the times that it was handed back after a working replica had refused it.
    """

    seed: int
    retries: int = 0
    timeouts: int = 0
    worker: str = ""
    refusals: int = 0


@dataclass(frozen=True)
class Route:
    """A model, where to ask it, and what that server had loaded when the sweep began."""

    settings: ModelSettings
    endpoint: str
    served: str
    terms: Terms = field(default_factory=Terms)


@dataclass(frozen=True)
class Ticket:
    """One dispatch of a run. The Celery message holds only `id`; taking the ticket claims it.

    `routes` has the cell's model under "", and the models that its harness names. A run that is
    `alone` was on several workers that died. A `budgeted` one asks the model only when the
    scheduler has counted the replies before it. One with an `earlier` result is graded again.
    `put_off` has the seed and the retries of each of its requests that timed out. `charges` are
    for those that were handed back after a fault. `problem_seed` is the same for every sample.
    """

    id: str
    sweep: str
    run: str
    token: int
    issued: float
    problem: str
    sample: int
    seed: int
    routes: dict[str, Route]
    harness: HarnessSettings
    grading: GradingSettings
    environment: str
    fingerprint: str
    earlier: RunRecord | None
    entries: tuple[Entry, ...]
    alone: bool
    budgeted: bool
    put_off: PutOff = ()
    charges: tuple[Charge, ...] = ()
    problem_seed: int = 0


@dataclass(frozen=True)
class Checkpointed:
    """A reply of `model`, or a verdict. `retries` has the cause of each since the last event."""

    dispatch: str
    entry: Entry
    model: str = ""
    retries: tuple[str, ...] = ()
    event: Literal["checkpointed"] = "checkpointed"


@dataclass(frozen=True)
class StartedAlone:
    dispatch: str
    event: Literal["started_alone"] = "started_alone"


@dataclass(frozen=True)
class Finished:
    """`plugins` has the digest of each plugin's code that its worker has loaded."""

    dispatch: str
    run: RunRecord
    plugins: dict[str, str] = field(default_factory=dict)
    event: Literal["finished"] = "finished"


@dataclass(frozen=True)
class Failed:
    dispatch: str
    cause: FailureCause
    detail: str
    retries: tuple[str, ...] = ()
    event: Literal["failed"] = "failed"


@dataclass(frozen=True)
class Released:
    """A run handed back unfinished. `pause` is the cause and the detail, if the sweep must stop."""

    dispatch: str
    pause: str = ""
    retries: tuple[str, ...] = ()
    put_off: PutOff = ()
    charges: tuple[Charge, ...] = ()
    event: Literal["released"] = "released"


Event = Checkpointed | StartedAlone | Finished | Failed | Released


@dataclass(frozen=True)
class Batch:
    """A worker's next events. It keeps them until it hears that they are recorded."""

    worker: str
    number: int
    recorded: int
    events: tuple[Annotated[Event, Discriminator("event")], ...]


@dataclass(frozen=True)
class EndpointNews:
    """One worker's requests to an endpoint: sent, waiting for a place, and pausing for a retry.

    An `uncounted` reply keeps its place until a budget has counted it. `fault` is the latest one.
    `replicas` has the trouble of each that is out, and `unusable` says why none answers.
    """

    in_flight: int = 0
    waiting: int = 0
    pausing: int = 0
    uncounted: int = 0
    limit: int = 0
    fault: str = ""
    replicas: dict[str, str] = field(default_factory=dict)
    unusable: str = ""


@dataclass(frozen=True)
class Heartbeat:
    """A worker's sign of life, which renews the lease on each dispatch in `held`.

    `outages` goes by endpoint, and `fingerprints` by environment. `fingerprint` is the default's.
    `unbuilt` says why it cannot have an environment, as of `build_round`, and `building` is the
    latest word from a build that goes on. `testing` counts the runs that are in a sandbox or wait
    for one. A `busy` worker's process is short of CPU, and a `resting` one takes no runs.
    """

    worker: str
    version: str
    fingerprint: str
    beat: int
    capacity: int = 0
    sandbox: str = ""
    slots: int = 0
    held: tuple[str, ...] = ()
    outages: dict[str, str] = field(default_factory=dict)
    metrics: str = ""
    phase: Literal["working", "draining", "gone"] = "working"
    rules: str = ""
    fingerprints: dict[str, str] = field(default_factory=dict)
    unbuilt: dict[str, str] = field(default_factory=dict)
    build_round: str = ""
    building: str = ""
    endpoints: dict[str, EndpointNews] = field(default_factory=dict)
    testing: int = 0
    busy: bool = False
    resting: bool = False


@dataclass(frozen=True)
class HeartbeatReply:
    """The answer to a heartbeat. It is published, never stored, so it may carry the keys.

    A `revoked` dispatch is someone else's now. A `recalled` one, or any of a `halted` sweep, is
    handed back in place of its next model request. A new `epoch` means that batches may have been
    lost. `environments` are those that sweeps need, each with the cluster's fingerprint once a
    worker has it. In a new `build_round`, builds that failed are tried again. `priorities` has
    the running sweeps whose priority is not 0.

    An endpoint is `doubted` if some worker finds it down, and `reached` if another worker has no
    trouble with it. This one `may_rest` if another has no trouble with any, or with only some of
    those that trouble this one.
    """

    beat: int
    refusal: str = ""
    epoch: str = ""
    lease: float = 10.0
    recorded: int = 0
    revoked: tuple[str, ...] = ()
    recalled: tuple[str, ...] = ()
    halted: tuple[str, ...] = ()
    workers: int = 1
    endpoints: tuple[Endpoint, ...] = ()
    environments: dict[str, str] = field(default_factory=dict)
    build_round: str = ""
    priorities: dict[str, int] = field(default_factory=dict)
    doubted: tuple[str, ...] = ()
    reached: tuple[str, ...] = ()
    may_rest: bool = False


TICKET = Codec[Ticket](Ticket)
EVENT = Codec[Event](Annotated[Event, Discriminator("event")])
BATCH = Codec[Batch](Batch)
HEARTBEAT = Codec[Heartbeat](Heartbeat)
HEARTBEAT_REPLY = Codec[HeartbeatReply](HeartbeatReply)


def batch_text(worker: str, number: int, recorded: int, events: Iterable[str]) -> str:
    """A `Batch` as JSON, from events that are JSON already."""
    head = json.dumps({"worker": worker, "number": number, "recorded": recorded})
    return f'{head[:-1]}, "events": [{",".join(events)}]}}'


def beat_seconds(lease: float) -> float:
    return min(1.0, lease / 5)
