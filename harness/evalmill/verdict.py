"""What a validator says about one answer, and what the tests do."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

Severity = Literal["critical", "major", "minor"]
# A call's arguments, and what it should return.
Case = tuple[Sequence[Any], Any]


@dataclass(frozen=True)
class Issue:
    """One thing that is wrong with an answer."""

    severity: Severity
    text: str

    def __post_init__(self) -> None:
        if self.severity not in get_args(Severity):
            raise ValueError(f"A severity is critical, major or minor, not {self.severity!r}.")


@dataclass(frozen=True, init=False)
class Verdict:
    """A check's result: passed or not, the kind of error, a reason, and the fraction passed."""

    passed: bool
    kind: str
    reason: str
    score: float
    issues: tuple[Issue, ...]

    def __init__(
        self,
        passed: bool,
        kind: str | None = None,
        reason: str = "",
        score: float | None = None,
        issues: Iterable[Issue] = (),
    ) -> None:
        passed = bool(passed)
        if score is not None and math.isnan(score):
            raise ValueError("A verdict's score cannot be NaN: attempts are ranked by it.")
        issues = tuple(issues)
        if not all(isinstance(issue, Issue) for issue in issues):
            raise TypeError('A verdict\'s issues are a list such as [Issue("major", "Too long.")].')
        object.__setattr__(self, "passed", passed)
        object.__setattr__(self, "kind", kind or ("passed" if passed else "rejected"))
        object.__setattr__(self, "reason", "" if reason is None else str(reason))
        object.__setattr__(self, "score", float(passed if score is None else score))
        object.__setattr__(self, "issues", issues)


@dataclass(frozen=True)
class Grade:
    """An attempt's base and plus result. `plus` needs `base`; the rest is of the first failure.

    `doubt` says why the problem's tests cannot be trusted, if they cannot.
    """

    base: bool
    plus: bool
    kind: str
    reason: str = ""
    doubt: str = ""
