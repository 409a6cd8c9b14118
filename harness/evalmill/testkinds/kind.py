"""What a test kind provides, and what it is given."""

from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar

from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.tiers import Piece, Test
from evalmill.execution import Execution
from evalmill.languages import Language
from evalmill.settings import GradingSettings
from evalmill.verdict import Verdict
from evalmill_sandbox import SandboxError
from evalmill_sandbox.errors import LimitTooLow
from evalmill_sandbox.job import Ending, Job, OnRecords
from evalmill_sandbox.reading import Fault, is_fault, read_record

RunJob = Callable[[Job, OnRecords], Awaitable[Ending]]
# Lends a stored piece's tests. Few are lent at once, which keeps memory flat.
OpenPiece = Callable[[Piece], AbstractAsyncContextManager[list[Test]]]


@dataclass(frozen=True)
class GradingContext:
    """What a test kind works with: a problem, its language, its settings and a sandbox to `run`.

    `role` is that of the program being judged. `in_order`: a kind may not try quick tests first.
    `stop_on_hang`: no input is run after one on which the program hung or died.
    `builds` keeps what was compiled in this sandbox lately.
    """

    problem: Problem
    language: Language
    settings: GradingSettings
    run: RunJob
    open_piece: OpenPiece
    role: Literal["candidate", "reference"] = "candidate"
    in_order: bool = False
    stop_on_hang: bool = False
    builds: MutableMapping[str, bytes] = field(default_factory=dict)

    @property
    def fair(self) -> bool:
        return self.settings.rules == "fair"

    @cached_property
    def options(self) -> dict[str, Any]:
        """The problem's, with those that it has under the name of the rules laid over them."""
        return {**self.problem.options, **self.problem.options.get(self.settings.rules, {})}

    def job(self, code: str, keep_going: bool, **fields: Any) -> Job:
        """With a limit of the benchmark's own, which has no grace: it is far above any need."""
        return Job(
            code,
            role=self.role,
            fresh=self.settings.fresh,
            memory_mb=self.settings.memory_mb,
            keep_going=keep_going,
            prelude=self.options.get("prelude", ""),
            preload=tuple(fields.pop("preload", self.options.get("preload", ()))),
            star_imports=tuple(self.options.get("star_imports", ())),
            grace=1.0,
            **fields,
        )


async def collect(
    run: RunJob, job: Job, fallback: GradingSettings | None = None, *, may_be_lost: bool = False
) -> tuple[list[bytes], Ending]:
    """A reference or a checker has roomier limits than a candidate. On a host that cannot give
    those, the ones in `fallback` will do, if it does not reach them.

    Only a candidate `may_be_lost`: one that takes down box after box is to blame for it.
    """
    records: list[bytes] = []

    async def keep(more: list[bytes]) -> bool:
        records.extend(more)
        return True

    try:
        ending = await run(job, keep)
    except LimitTooLow:
        if fallback is None:
            raise
        memory_mb = min(job.memory_mb, fallback.memory_mb)
        tighter = replace(job, memory_mb=memory_mb, total_seconds=fallback.task_seconds)
        ending = await run(tighter, keep)
        last = read_record(records[-1]) if records and is_fault(records[-1]) else None
        if ending.why != "finished" or (isinstance(last, Fault) and last.what == "memory"):
            raise
    if ending.why == "lost" and not may_be_lost:
        raise SandboxError("The sandbox died, and so did each that replaced it.")
    return records, ending


@dataclass(frozen=True)
class FailedTest(Verdict):
    """A verdict with the packed input of the test that it tells of, which the cache drops."""

    packed: bytes = b""


class Tests(Protocol):
    """A problem's base or plus tests with their answers, as they are cached."""

    @property
    def size(self) -> int: ...

    @property
    def reference_seconds(self) -> float: ...

    def to_bytes(self) -> bytes:
        """Empty if they are not worth keeping on disk."""


T = TypeVar("T", bound=Tests)


class TestKind(Protocol[T]):
    """One way to test a program. The grader caches all that it computes."""

    def find_code(self, given: GradingContext, reply: str, continues: bool) -> str: ...

    async def prepare(self, given: GradingContext, plus: bool) -> T:
        """Raises `InputError` if the problem itself is at fault."""

    def load(self, data: bytes) -> T: ...

    async def judge(self, given: GradingContext, tests: T, code: str, keep_going: bool) -> Verdict:
        """With `keep_going` every test is run, for the score."""

    def pack_input(self, value: Any, number: int) -> bytes:
        """A user's input as a job takes it. Raises `InputError` if it is not one of this kind's."""

    async def execute(
        self, given: GradingContext, tests: T, code: str, inputs: list[bytes] | None, trace: bool
    ) -> list[Execution]:
        """What the program does with each packed input, or for None with those of `tests`."""
