"""Whether a candidate may pass. It never passes on what was not seen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from evalmill.analysis import formatting
from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison
from evalmill.analysis.differences import datasets_differ
from evalmill.errors import InputError
from evalmill.wording import counted

Outcome = Literal["passed", "undecided", "failed"]
Code = Literal["worse", "lacking", "coverage", "unlike", "open", "stopped"]

_STATUSES: dict[Outcome, int] = {"passed": 0, "undecided": 3, "failed": 5}
_FIXES: dict[Code, str] = {
    "lacking": "Run what is lacking, or name the cells to gate on, as in FILE:CELL.",
    "coverage": "Run the rest, `evalmill rerun` the runs that failed, or lower --min-coverage.",
    "unlike": "Evaluate both alike, or `evalmill grade` one again as the other was.",
    "open": "More problems or samples narrow an interval.",
    "stopped": "Remove [stop] and run the sweep again to complete it.",
}
# A sum of shares may fall short of the share that it equals.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Demands:
    """Without a `max_drop`, a loss has to be detected to count."""

    max_drop: float | None = None
    min_coverage: float = 1.0

    def __post_init__(self) -> None:
        drop, coverage = self.max_drop, self.min_coverage
        if drop is not None and not 0 <= drop < 1:
            said = f"--max-drop is a loss of pass@1, from 0 to under 1, not {drop:g}."
            raise InputError(said + _as_share(abs(drop), "point"))
        if not 0 <= coverage <= 1:
            said = f"--min-coverage is a share from 0 to 1, not {coverage:g}."
            raise InputError(said + _as_share(coverage, "percent"))


def _as_share(number: float, unit: Literal["point", "percent"]) -> str:
    if not 1 <= number <= 100:
        return ""
    plural = "s" * (unit == "point" and number != 1)
    return f" For {number:g} {unit}{plural}, give {number / 100:g}."


@dataclass(frozen=True)
class Objection:
    code: Code
    message: str


@dataclass(frozen=True)
class Gate:
    demands: Demands
    objections: Sequence[Objection]

    @property
    def outcome(self) -> Outcome:
        if any(each.code == "worse" for each in self.objections):
            return "failed"
        return "undecided" if self.objections else "passed"

    @property
    def status(self) -> int:
        return _STATUSES[self.outcome]

    @property
    def sentences(self) -> list[str]:
        """The reasons, and last what would settle an undecided gate."""
        if not self.objections:
            drop = self.demands.max_drop
            return ["No loss was detected." if drop is None else f"{_loss(drop)} is ruled out."]
        if self.outcome == "failed":
            codes = ("worse", "unlike", "lacking")
            return [each.message for code in codes for each in self.objections if each.code == code]
        fixes = dict.fromkeys(_FIXES[each.code] for each in self.objections)
        return [*(each.message for each in self.objections), " ".join(fixes)]


def judge(comparisons: Sequence[Comparison], gaps: Sequence[str], demands: Demands) -> Gate:
    """`gaps` are those of the pairing."""
    objections = [Objection("lacking", gap) for gap in gaps]
    for each in comparisons:
        objections += [*_loss_of(each, demands), *_coverage(each, demands), *_unlike(each)]
    return Gate(demands, objections)


def _loss(drop: float) -> str:
    points = f"{drop * 100:g}"
    return f"A loss of more than {drop:g} ({points} point{'s' * (points != '1')})"


def _loss_of(comparison: Comparison, demands: Demands) -> Iterator[Objection]:
    drop, interval = demands.max_drop, comparison.gain.corrected
    which = f"{comparison.b.name} against {comparison.a.name}"
    if interval.high < -(drop or 0.0):
        loss = "A loss" if drop is None else _loss(drop)
        yield Objection("worse", f"{loss} is shown for {which}: {comparison.change}.")
    elif drop is not None:
        if (low := min(interval.low, comparison.low_at_worst)) < -drop:
            worst = ", with the missing runs at their worst" * (interval.low >= -drop)
            said = f"{_loss(drop)} is not ruled out for {which}: "
            said += f"the interval reaches {formatting.signed(low)}{worst}."
            yield Objection(
                "stopped" if comparison.stopped else "coverage" if worst else "open", said
            )
    elif comparison.stopped and not comparison.stop and comparison.low_at_worst <= 0:
        # On the few problems of a stop that was about another cell, no loss detected means little.
        after = counted(comparison.gain.problems, "problem")
        yield Objection(
            "stopped", f"The sequence leaves {which} open after {after}: {comparison.change}."
        )


def _coverage(comparison: Comparison, demands: Demands) -> Iterator[Objection]:
    a, b = comparison.a, comparison.b
    if comparison.coverage >= demands.min_coverage - _ROUNDING:
        return
    aside = {*a.set_aside, *b.set_aside}
    causes = []
    if absent := len(a.planned.keys() - b.planned.keys() - aside):
        causes.append(f"it lacks {counted(absent, 'problem')}")
    partial = [each.name for each in (b, a) if each.results.coverage.missing]
    if partial and not comparison.stopped:
        causes.append(f"runs are missing from {' and '.join(partial)}")
    # Rounded down, so that it never reads as enough.
    covered = math.floor(comparison.coverage * 1000 + 1e-9) / 10
    yield Objection(
        "coverage",
        f"{b.name} covers {covered:g}% of {a.name}, and {demands.min_coverage * 100:g}% is "
        f"required: {' and '.join(causes)}, which could hide a loss.",
    )


def _unlike(comparison: Comparison) -> Iterator[Objection]:
    def steered(each: ComparedCell) -> bool:
        return comparison.conduct(each).saw_hidden_tests

    a, b = comparison.a, comparison.b
    for unlike, how in (
        (a.rules != b.rules, "were graded under different rules"),
        (datasets_differ(a, b), "are on different datasets"),
        (steered(a) != steered(b), "differ in whether the hidden tests steered them"),
    ):
        if unlike:
            yield Objection("unlike", f"{a.name} and {b.name} {how}, so they do not compare.")
