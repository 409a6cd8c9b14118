"""What happens after a verdict: a pure function of the history and the budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalmill.loop.budget import Budget, Spent
from evalmill.loop.result import Attempt
from evalmill.verdict import Verdict

ReviewWhen = Literal["never", "degraded", "always"]
Move = Literal["end", "repair", "fallback", "review"]


@dataclass(frozen=True)
class StopRules:
    budget: Budget
    stop_on_repeat: bool = False
    review: ReviewWhen = "never"


def decide(
    rules: StopRules, attempts: Sequence[Attempt], spent: Spent, halted: str | None = None
) -> tuple[Move, str]:
    """The next move, and the reason to stop. `halted` is why the last Generate gave no answer."""
    if halted is None and attempts[-1].verdict.passed:
        return "review" if rules.review == "always" else "end", "passed"
    reason = halted or rules.budget.reached(spent)
    if reason is None and rules.stop_on_repeat and _repeats(attempts):
        reason = "repeated"
    if reason is None:
        return "repair", ""
    return "fallback" if rules.review == "never" else "review", reason


def _repeats(attempts: Sequence[Attempt]) -> bool:
    latest = attempts[-1].output.strip()
    return any(attempt.output.strip() == latest for attempt in attempts[:-1])


def rank(verdict: Verdict) -> tuple[bool, float]:
    return verdict.passed, verdict.score


def best(attempts: Sequence[Attempt]) -> Attempt:
    """The best-scoring attempt, and the earliest among equals."""
    return max(attempts, key=lambda attempt: rank(attempt.verdict))
