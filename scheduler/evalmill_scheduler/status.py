"""What the HTTP API and the client return."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from evalmill.settings import SweepBudget
from evalmill.sweepfile.records import SweepState


class _Answer(BaseModel):
    model_config = ConfigDict(frozen=True)


class RunCounts(_Answer):
    """Runs by state. `running` includes the queue. A `failed` run is missing, not wrong.

    A `skipped` one is not needed, as its cell was stopped early.
    """

    total: int
    done: int
    failed: int
    running: int
    waiting: int
    skipped: int = 0


class CellWarning(_Answer):
    """Why a cell's score may mislead, as in its report: what was seen, how often, and the fix."""

    code: str
    count: int
    message: str
    fix: str


class CellStatus(_Answer):
    """A cell's progress. The rates are pass@1 on the plus tests so far: a mean over problems.

    If it was ended early, `stopped` has a sentence for each comparison that is decided.
    """

    label: str
    model: str
    runs: RunCounts
    baseline_pass_rate: float | None
    harness_pass_rate: float | None
    warnings: list[CellWarning] = []
    max_attempts: int = 1
    candidates: int = 1
    stopped: list[str] = []


class ShardStatus(_Answer):
    number: int
    cell: str
    first_problem: str
    last_problem: str
    runs: RunCounts


class FailureGroup(_Answer):
    cause: str
    runs: int
    shards: list[int]
    example: str


class Spend(_Answer):
    """A figure is null if some reply did not report it."""

    attempts: int
    prompt_tokens: int | None
    completion_tokens: int | None
    dollars: float | None
    seconds: float


class Obstacle(_Answer):
    """A reason why a sweep is not moving."""

    cause: str
    detail: str


class Idleness(_Answer):
    """Why an endpoint's slots are idle while runs wait. `part` is a replica, a worker or empty."""

    endpoint: str
    cause: str
    part: str
    detail: str


class WorkerStatus(_Answer):
    """A worker with a `refusal` gets no work, nor does one that is `cut_off` from the model."""

    id: str
    version: str
    sandbox: str
    fingerprint: str
    capacity: int
    runs: int
    draining: bool
    refusal: str | None
    cut_off: bool = False


class SweepSummary(_Answer):
    """A `damaged` sweep cannot use its file. A higher `priority` goes first."""

    id: str
    name: str
    created: str
    state: SweepState | Literal["damaged"]
    runs: RunCounts
    seconds_left: float | None
    priority: int = 0


class SweepStatus(SweepSummary):
    cells: list[CellStatus]
    shards: list[ShardStatus]
    failures: list[FailureGroup]
    spend: Spend
    budget: SweepBudget
    tokens_per_second: float | None
    obstacles: list[Obstacle]
    workers: list[WorkerStatus]
    notes: list[str] = []
    idle: list[Idleness] = []


class CellSize(_Answer):
    label: str
    problems: int
    runs: int


class Receipt(_Answer):
    """The answer to a submission. It is not `new` if sent before. A dry run makes no sweep."""

    id: str
    new: bool
    dry_run: bool
    cells: list[CellSize]
    runs: int
    max_completion_tokens: int | None
    warnings: list[str]


class Rerun(_Answer):
    id: str
    runs: int


class Reload(_Answer):
    """Endpoints by name, and the unfinished sweeps that need one which is not registered."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    stranded: list[str]
