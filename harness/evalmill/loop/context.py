"""The two things that a user brings, an agent and a validator, and what they are told."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from evalmill.reply import Reply
from evalmill.verdict import Verdict


@dataclass(frozen=True)
class Context:
    """The run's task, and the attempt's number (from 1) and seed."""

    task: str
    attempt: int = 1
    seed: int = 0


_Answer: TypeAlias = str | Reply | Awaitable[str | Reply]
_Finding: TypeAlias = Verdict | bool | Awaitable[Verdict | bool]

Agent: TypeAlias = Callable[[str], _Answer] | Callable[[str, Context], _Answer]
Validator: TypeAlias = Callable[[str], _Finding] | Callable[[str, Context], _Finding]
