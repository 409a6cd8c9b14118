"""What a run leaves behind: its attempts, its path through the graph and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from evalmill.reply import Reply, Usage
from evalmill.verdict import Verdict

Action = Literal["accept", "edit", "retry", "reject"]
A = TypeVar("A", bound=Any)


@dataclass(frozen=True)
class Attempt:
    """One Generate and its verdict. `usage` also counts reflections, judges and discarded replies.

    Under selection it belongs to a `candidate`, whose answer has the selector's `standing`.
    """

    number: int
    prompt: str
    reply: Reply
    verdict: Verdict
    usage: Usage
    seconds: float
    candidate: int = 1
    standing: float | None = None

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


def with_all_usage(attempts: Sequence[A], path: Sequence[Step]) -> tuple[A, ...]:
    """The attempts, with the whole path's usage and seconds shared out among them.

    A step counts for the attempt that it led to or, if it led to none, for the one before it.
    """
    steps: dict[int, list[Step]] = {}
    pending: list[Step] = []
    latest: list[Step] = []
    for step in path:
        pending.append(step)
        if step.node == "Validate":
            latest = steps[step.attempt] = []
        if step.node in ("Validate", "Fallback"):
            latest += pending
            pending = []
    latest += pending

    def charged(attempt: A) -> A:
        if not (own := steps.get(attempt.number)):
            return attempt
        usage = sum((step.usage for step in own), Usage())
        whole: A = replace(attempt, usage=usage, seconds=sum(step.seconds for step in own))
        return whole

    return tuple(map(charged, attempts))
