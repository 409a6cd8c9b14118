"""B less A, problem by problem."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis import formatting, strategy, tiers
from evalmill.analysis.differences import differences
from evalmill.analysis.pairing import ComparedCell, Pair, common_problems
from evalmill.analysis.results import Side, answer, solves
from evalmill.analysis.scores import Extremes, Figure
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate
from evalmill.sweepfile.records import TIERS, Tier
from evalmill.wording import counted


@dataclass(frozen=True)
class Tally:
    solved: int
    runs: int

    @property
    def share(self) -> float:
        return self.solved / self.runs


@dataclass(frozen=True)
class Flip:
    """A problem whose pass rate moved."""

    problem: str
    a: Tally
    b: Tally

    @property
    def change(self) -> float:
        return self.b.share - self.a.share


@dataclass(frozen=True)
class Contrast:
    """Two cells' pass@1 on one tier. `flips` start with the largest."""

    a: Estimate
    b: Estimate
    difference: Figure[Gain]
    flips: Sequence[Flip]


@dataclass(frozen=True)
class Comparison:
    a: ComparedCell
    b: ComparedCell
    side: Side
    contrasts: Mapping[Tier, Contrast]
    warnings: Sequence[str]

    @property
    def gain(self) -> Gain:
        """What the conclusion and the gate rest on."""
        return self.contrasts["plus"].difference.estimate

    @property
    def tiers(self) -> tiers.Tiers:
        return tiers.shared([each.results.cell.tiers for each in (self.a, self.b)])

    @property
    def verdict(self) -> str:
        return {1: "better", 0: "no detectable difference", -1: "worse"}[self.gain.direction]

    @property
    def conclusion(self) -> str:
        gain, size = self.gain, formatting.change(self.gain)
        tests = f"the {tiers.headline(self.tiers)} of " if "plus" in self.tiers else ""
        over = f"on {tests}{counted(gain.problems, 'common problem')}"
        if gain.direction:
            sentence = f"B is {self.verdict} than A {over} ({size})."
        else:
            missed = formatting.could_be_missed(gain, "one")
            sentence = (
                f"There is no detectable difference between A and B {over} ({size}); {missed}."
            )
        if self.a.rules != self.b.rules:
            sentence += " They were graded under different rules."
        for letter, each in (("A", self.a), ("B", self.b)):
            retried = self.side == "harness" and each.results.max_attempts > 1
            if retried and strategy.checks_hidden_tests(each.results.cell):
                sentence += f" The hidden tests steered {letter}, so its score is not comparable."
        return sentence


def compare_pairs(pairs: Sequence[Pair], side: Side) -> list[Comparison]:
    def contrasts(a: ComparedCell, b: ComparedCell) -> dict[Tier, Contrast]:
        return {tier: _contrast(a, b, side, tier, len(pairs)) for tier in TIERS}

    return [Comparison(a, b, side, contrasts(a, b), differences(a, b, side)) for a, b in pairs]


def _contrast(
    a: ComparedCell, b: ComparedCell, side: Side, tier: Tier, comparisons: int
) -> Contrast:
    of_a, of_b = _tallies(a, side, tier), _tallies(b, side, tier)
    paired = [Flip(problem, of_a[problem], of_b[problem]) for problem in common_problems(a, b)]
    gain = estimate_gain([each.change for each in paired], comparisons=comparisons)
    return Contrast(
        estimate_rate([each.a.share for each in paired]),
        estimate_rate([each.b.share for each in paired]),
        Figure(gain, _with_missing_runs(a, b, of_a, of_b)),
        sorted((each for each in paired if each.change), key=lambda each: -abs(each.change)),
    )


def _tallies(compared: ComparedCell, side: Side, tier: Tier) -> dict[str, Tally]:
    return {
        problem: Tally(sum(solves(answer(run, side), tier) for run in runs), len(runs))
        for problem, runs in compared.results.runs.items()
    }


def _with_missing_runs(
    a: ComparedCell, b: ComparedCell, of_a: Mapping[str, Tally], of_b: Mapping[str, Tally]
) -> Extremes | None:
    """The difference over the problems that both planned, had the missing runs all gone one way."""
    planned_a, planned_b = a.results.planned(), b.results.planned()
    aside = {*a.set_aside, *b.set_aside}
    problems = [problem for problem in planned_a if problem in planned_b and problem not in aside]

    def bounds(tallies: Mapping[str, Tally], planned: Mapping[str, int]) -> Extremes:
        seen = [(tallies.get(problem, Tally(0, 0)), planned[problem]) for problem in problems]
        worst = math.fsum(tally.solved / runs for tally, runs in seen) / len(seen)
        unseen = math.fsum(1 - tally.runs / runs for tally, runs in seen) / len(seen)
        return Extremes(worst, worst + unseen)

    one, other = bounds(of_a, planned_a), bounds(of_b, planned_b)
    if one.worst == one.best and other.worst == other.best:
        return None
    return Extremes(other.worst - one.best, other.best - one.worst)
