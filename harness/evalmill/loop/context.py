"""What a user brings, an agent, a validator and a selector, and what they are told."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from evalmill.reply import Reply
from evalmill.verdict import Verdict


@dataclass(frozen=True)
class Context:
    """The run's task, and the attempt's number (from 1), seed and any temperature of its own."""

    task: str
    attempt: int = 1
    seed: int = 0
    temperature: float | None = None


_Answer: TypeAlias = str | Reply | Awaitable[str | Reply]
_Finding: TypeAlias = Verdict | bool | Awaitable[Verdict | bool]
_Scores: TypeAlias = Sequence[float] | Awaitable[Sequence[float]]

Agent: TypeAlias = Callable[[str], _Answer] | Callable[[str, Context], _Answer]
Validator: TypeAlias = Callable[[str], _Finding] | Callable[[str, Context], _Finding]
# From the candidates' replies to a score for each. The highest wins.
Selector: TypeAlias = (
    Callable[[Sequence[str]], _Scores] | Callable[[Sequence[str], Context], _Scores]
)
