"""What a test kind provides, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from evalmill.benchmarks.problem import Problem
from evalmill.languages import Language
from evalmill.settings import GradingSettings
from evalmill.verdict import Verdict
from evalmill_sandbox.job import Ending, Job, OnRecords

RunJob = Callable[[Job, OnRecords], Awaitable[Ending]]


@dataclass(frozen=True)
class GradingContext:
    """What a test kind works with: a problem, its language, its settings and a sandbox to `run`."""

    problem: Problem
    language: Language
    settings: GradingSettings
    run: RunJob


class Tests(Protocol):
    """A problem's base or plus tests with their answers, as they are cached."""

    @property
    def size(self) -> int: ...

    @property
    def reference_seconds(self) -> float: ...

    def to_bytes(self) -> bytes: ...


T = TypeVar("T", bound=Tests)


class TestKind(Protocol[T]):
    """One way to test a program. The grader caches all that it computes."""

    def find_code(self, given: GradingContext, reply: str, continues: bool) -> str: ...

    async def prepare(self, given: GradingContext, plus: bool) -> T:
        """Raises `InputError` if the problem itself is at fault."""

    def load(self, data: bytes) -> T: ...

    async def judge(self, given: GradingContext, tests: T, code: str, keep_going: bool) -> Verdict:
        """With `keep_going` every test is run, for the score."""
