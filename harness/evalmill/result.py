"""What a run leaves behind: its attempts, its path through the graph and its answer."""

from dataclasses import dataclass

from evalmill.reply import Reply, Usage
from evalmill.verdict import Verdict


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
    """One visit to a node."""

    node: str
    attempt: int
    seconds: float
    usage: Usage

    @property
    def tokens(self) -> int | None:
        return self.usage.tokens


@dataclass(frozen=True)
class Result:
    """A finished run. `chosen` is the number of the attempt that `output` comes from."""

    output: str
    degraded: bool
    attempts: tuple[Attempt, ...]
    path: tuple[Step, ...]
    chosen: int
    stop_reason: str

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.path), Usage())
