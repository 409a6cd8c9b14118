"""How a pipeline ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from evalmill.errors import EvalmillError
from evalmill.loop.result import Attempt, Result, Step
from evalmill.reply import Usage

S = TypeVar("S")


@dataclass(frozen=True)
class StageResult:
    """One run, or one for each item. `seconds` adds up work that may have overlapped."""

    runs: tuple[Result, ...]

    @property
    def seconds(self) -> float:
        return sum(run.seconds for run in self.runs)

    @property
    def usage(self) -> Usage:
        return sum((run.usage for run in self.runs), Usage())

    @property
    def degraded(self) -> bool:
        return any(run.degraded for run in self.runs)


@dataclass(frozen=True)
class PipelineResult(Generic[S]):
    """A finished pipeline. `stages` and `path` keep the definition's order, however work ran."""

    state: S
    stages: Mapping[str, StageResult]

    @property
    def path(self) -> tuple[Step, ...]:
        return tuple(s for stage in self.stages.values() for run in stage.runs for s in run.path)

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages.values())

    @property
    def usage(self) -> Usage:
        return sum((stage.usage for stage in self.stages.values()), Usage())

    @property
    def degraded(self) -> bool:
        return any(stage.degraded for stage in self.stages.values())


class StageFailed(EvalmillError):
    """A `stage` that stopped the pipeline, the `state` that it started from, and its `attempts`."""

    def __init__(
        self, stage: str, cause: str, state: object, attempts: tuple[Attempt, ...] = ()
    ) -> None:
        super().__init__(stage, cause, state, attempts)
        self.stage, self.cause, self.state, self.attempts = stage, cause, state, attempts

    def __str__(self) -> str:
        return f"The stage {self.stage!r} stopped the pipeline: {self.cause}"
