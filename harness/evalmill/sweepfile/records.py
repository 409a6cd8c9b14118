"""What a sweep file holds, as values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pydantic import JsonValue

from evalmill import settings
from evalmill.benchmarks.problem import Problem
from evalmill.hashing import content_hash
from evalmill.loop.result import Step
from evalmill.reply import Reply, Usage
from evalmill.verdict import Grade, Verdict
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT

Origin = Literal["sweep", "graded", "imported"]
SweepState = Literal["running", "paused", "cancelled", "finished"]
Tier = Literal["base", "plus"]
TIERS: tuple[Tier, ...] = ("plus", "base")
_NO_BASE_TESTS = "There are no base tests"


@dataclass(frozen=True)
class SweepInfo:
    """What holds for a whole sweep.

    `versions` names what made the results: evalmill, its rules, the sandboxes, the served models.
    `notes` has a sentence for each time that its replies were graded again, and for each
    setting that a server did not take.
    """

    name: str
    origin: Origin
    created: str
    grading: settings.GradingSettings
    seed: int = 0
    state: SweepState = "finished"
    state_reason: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def sandbox_key(environment: str) -> str:
    """Where `versions` has the fingerprint of that environment's sandbox."""
    return "sandbox" if environment == DEFAULT_ENVIRONMENT else f"sandbox {environment}"


def tiers_of(problems: Collection[Problem]) -> tuple[Tier, ...]:
    """The tiers in which any of the problems has a test."""
    if not any(problem.has_plus for problem in problems):
        return ("base",)
    return TIERS if any(problem.has_base for problem in problems) else ("plus",)


def tags_of(by_problem: Sequence[Mapping[str, str]]) -> dict[str, tuple[str, ...]]:
    """A cell's `tags`, from those of its problems in order."""
    names = sorted({name for tags in by_problem for name in tags})
    return {name: tuple(tags.get(name, "") for tags in by_problem) for name in names}


def tier_notes(problems: Collection[Problem]) -> tuple[str, ...]:
    """What a column of base tests would otherwise hide."""
    lacking = sum(problem.has_plus and not problem.has_base for problem in problems)
    if not lacking or tiers_of(problems) != TIERS:
        return ()
    return (
        f"{_NO_BASE_TESTS} for {lacking:,} of the {len(problems):,} problems. Their plus "
        "tests stand in for those in the figures, and never in a check.",
    )


@dataclass(frozen=True)
class RuleChange:
    """How many of a cell's `verdicts` would be the opposite under the `other` rules."""

    other: str
    verdicts: int
    pass_only_now: int
    fail_only_now: int


@dataclass(frozen=True)
class Stop:
    """What a confidence sequence made sure of: a cell's pass@1 less that of another cell.

    `against` is the other's label on a leaderboard, and `against_key` its `cell_key`. The figures
    rest on the first `problems` of the order that `seed` gives. `alpha` is shared by all of the
    sweep's `comparisons`. It is `regraded` in a copy whose verdicts were made anew. If that gave
    the benchmark another name, the order still goes by the one that it was `shuffled_as`.
    """

    verdict: Literal["better", "worse", "within"]
    against: str
    against_key: str
    mean: float
    low: float
    high: float
    problems: int
    margin: float | None = None
    alpha: float = 0.05
    comparisons: int = 1
    seed: int = 0
    regraded: bool = False
    shuffled_as: str = ""

    def mirrored(self, against: str, against_key: str) -> "Stop":
        """As the other cell sees it."""
        opposite: Literal["better", "worse"] = "worse" if self.verdict == "better" else "better"
        return replace(
            self,
            verdict="within" if self.verdict == "within" else opposite,
            against=against,
            against_key=against_key,
            mean=0.0 - self.mean,
            low=-self.high,
            high=-self.low,
        )


def shuffled(seed: int, benchmark: str, problems: Iterable[str]) -> list[str]:
    """The order in which a sweep takes a benchmark's problems."""
    return sorted(problems, key=lambda problem: content_hash(seed, benchmark, problem))


@dataclass(frozen=True)
class Cell:
    """One point of the grid.

    `problems` are the ones it covers, of `benchmark_size`. `samples` is None where the samples
    came from a file, and so may be unequal. `helpers` are the judges and larger models that its
    harness names. `grading` is None where it is the sweep's. With one of the `tiers` only, every
    grade's base equals its plus. `sent` has the fields of its model's requests, but for the prompt.
    `row` and `column` are the parts of its label that name its model and its benchmark, each in
    full; 0.1 stored neither. A cell that has `stops` was ended early by them. Each of `tags`
    has a value for each of `problems`, or "": a report reads no problem, and a file may lack them.
    `method` names its harness, apart from how much that may spend; 0.1 stored none. `once` has the
    names of the calls that it makes once a problem.
    """

    id: int
    label: str
    benchmark: str
    benchmark_digest: str
    benchmark_size: int
    problems: tuple[str, ...]
    samples: int | None = None
    model: settings.ModelSettings | None = None
    harness: settings.HarnessSettings | None = None
    helpers: dict[str, settings.ModelSettings] = field(default_factory=dict)
    benchmark_options: dict[str, JsonValue] = field(default_factory=dict)
    environment: str = DEFAULT_ENVIRONMENT
    grading: settings.GradingSettings | None = None
    tiers: tuple[Tier, ...] = TIERS
    benchmark_notes: tuple[str, ...] = ()
    benchmark_origin: str = ""
    rule_change: RuleChange | None = None
    dialect: str | None = None
    sent: dict[str, JsonValue] | None = None
    row: str = ""
    column: str = ""
    step: int | None = None
    stops: tuple[Stop, ...] = ()
    tags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    method: str = ""
    once: tuple[str, ...] = ()


def lacks_some_base_tests(cell: Cell) -> bool:
    notes = cell.benchmark_notes
    return "base" not in cell.tiers or any(note.startswith(_NO_BASE_TESTS) for note in notes)


def cell_key(info: SweepInfo, cell: Cell) -> str:
    """The same in a copy of the file, and after the sweep was relabelled or extended.

    A copy that was graded again has other results, and so other keys.
    """
    parts = (cell.model, cell.harness, cell.grading or info.grading)
    chosen = [each and each.model_dump(mode="json", exclude_defaults=True) for each in parts]
    name = cell.benchmark if cell.model else cell.label
    return content_hash(info.created, info.origin, info.seed, cell.id, name, chosen)[:16]


@dataclass(frozen=True)
class AttemptRecord:
    """A graded attempt. `verdict` is what the visible checks said, or None if no harness ran.

    `usage` also has its calls, so that a run's attempts add up to all that the run took. Under
    selection it belongs to a `candidate`, whose answer has the selector's `standing`. `model` names
    a helper that wrote it. Another run paid for a `borrowed` reply.
    """

    number: int
    prompt: str
    reply: Reply
    code: str
    verdict: Verdict | None
    grade: Grade
    usage: Usage
    seconds: float
    candidate: int = 1
    standing: float | None = None
    model: str = ""
    borrowed: bool = False


@dataclass(frozen=True)
class CallRecord:
    """A model call that is no attempt: a reflection, a judgement, written tests, a discarded reply.

    It was made in `node`, under the `name` that the plugin gave it, and counts for `attempt`.
    """

    key: str
    attempt: int
    node: str
    name: str
    prompt: str
    reply: Reply
    seconds: float
    model: str = ""
    borrowed: bool = False


@dataclass(frozen=True)
class RunRecord:
    """A finished run. Its first attempt is the baseline, and attempt `chosen` the harness's.

    `steered` has each use of the benchmark's tests that could change the answer, as the node and
    the tests: "Validate:base", "Repair:hidden", "Select:inputs". 0.1 kept neither it nor `calls`.
    """

    problem: str
    sample: int
    attempts: tuple[AttemptRecord, ...]
    chosen: int = 1
    degraded: bool = False
    stop_reason: str = ""
    path: tuple[Step, ...] = ()
    calls: tuple[CallRecord, ...] = ()
    steered: tuple[str, ...] = ()


@dataclass(frozen=True)
class FailedRun:
    """A run that the infrastructure could not finish. `cause` is one of a few fixed words."""

    problem: str
    sample: int
    cause: str
    detail: str


class RunId(NamedTuple):
    cell: int
    problem: str
    sample: int

    def __str__(self) -> str:
        return f"{self.cell}:{self.problem}:{self.sample}"


@dataclass(frozen=True)
class Server:
    """A model's server, and the weights that were behind its name. 0.1 stored no `terms`."""

    ref: settings.ServerRef
    served: str
    terms: settings.Terms | None = None


@dataclass(frozen=True)
class SweepSetup:
    """What a sweep needs, besides its cells, in order to go on running.

    `servers` goes by cell id, then by the label of a helper model, or "" for the cell's own.
    """

    servers: dict[int, dict[str, Server]]
    budget: settings.SweepBudget
