"""What a run leaves behind: its attempts, its path through the graph and its answer."""

from dataclasses import dataclass
from typing import Literal

from evalmill.reply import Reply, Usage
from evalmill.verdict import Verdict

Action = Literal["accept", "edit", "retry", "reject"]


@dataclass(frozen=True)
class Attempt:
    """One Generate and its verdict. `usage` also counts judges and discarded candidates."""

    number: int
    prompt: str
    reply: Reply
    verdict: Verdict
    usage: Usage
    seconds: float

    @property
    def output(self) -> str:
        return self.reply.text


@dataclass(frozen=True)
class Step:
    """One visit to a node. `stage` is set in a pipeline."""

    node: str
    attempt: int
    seconds: float
    usage: Usage
    stage: str = ""

    @property
    def tokens(self) -> int | None:
        return self.usage.tokens


@dataclass(frozen=True)
class Decision:
    """What a person did about attempt `attempt`. `text` is their answer, note or reason."""

    action: Action
    attempt: int
    text: str = ""
    by: str = ""
    at: str = ""


@dataclass(frozen=True)
class Result:
    """A finished run. `chosen` is the number of the attempt that `output` comes from."""

    output: str
    degraded: bool
    attempts: tuple[Attempt, ...]
    path: tuple[Step, ...]
    chosen: int
    stop_reason: str
    decisions: tuple[Decision, ...] = ()

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.path), Usage())

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.path)
