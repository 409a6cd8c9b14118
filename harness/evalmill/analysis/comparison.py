"""B less A, problem by problem."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalmill.analysis import formatting, stops, tiers
from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.conduct import Conduct, footnotes
from evalmill.analysis.costs import mean_or_unknown, mean_tokens
from evalmill.analysis.differences import differences
from evalmill.analysis.pairing import Pair, common_problems
from evalmill.analysis.results import Side, answer, solves
from evalmill.analysis.scores import Extremes, Figure
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate
from evalmill.sweepfile.records import TIERS, Stop, Tier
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
    """Two cells' pass@1 on one tier. `flips` start with the largest.

    `at_worst` has each problem's difference, had every missing run gone against B.
    """

    a: Estimate
    b: Estimate
    difference: Figure[Gain]
    flips: Sequence[Flip]
    at_worst: Sequence[float]


@dataclass(frozen=True)
class Comparison:
    """On the `common` problems. `stop` is B less A, where one was stopped against the other."""

    a: ComparedCell
    b: ComparedCell
    side: Side
    contrasts: Mapping[Tier, Contrast]
    warnings: Sequence[str]
    common: Sequence[str]
    stop: Stop | None = None

    @property
    def gain(self) -> Gain:
        """What the conclusion and the gate rest on."""
        return self.contrasts["plus"].difference.estimate

    @property
    def stopped(self) -> bool:
        """Its results chose how many problems it has, so only a sequence's interval holds."""
        return self.a.stopped or self.b.stopped

    @cached_property
    def low_at_worst(self) -> float:
        """The interval's lower end, had every missing run gone against B. A stop's already is."""
        contrast, corrected = self.contrasts["plus"], self.gain.corrected
        if self.stop or not contrast.difference.with_missing_runs:
            return corrected.low
        count = corrected.comparisons
        return estimate_gain(
            contrast.at_worst, comparisons=count, anytime=self.stopped
        ).corrected.low

    @cached_property
    def coverage(self) -> float:
        """The mean, over A's problems, of the share of its runs that the less complete side has.

        A stopped pair lacks nothing of the problems that both planned: its sequence allows for it.
        """

        def share(problem: str) -> float:
            if problem not in self.b.planned:
                return 0.0
            if self.stopped:
                return 1.0
            return min(len(e.results.runs.get(problem, ())) / e.planned[problem] for e in sides)

        sides, aside = (self.a, self.b), {*self.a.set_aside, *self.b.set_aside}
        shares = [share(problem) for problem in self.a.planned if problem not in aside]
        return math.fsum(shares) / len(shares)

    def conduct(self, compared: ComparedCell) -> Conduct:
        return compared.results.conduct_of(self.side)

    def tokens(self, compared: ComparedCell) -> float | None:
        """Of a run, on the problems of its score."""
        runs, side = compared.results.runs, compared.results.paying_side(self.side)
        return mean_or_unknown(mean_tokens(runs[problem], side) for problem in self.common)

    @property
    def notes_on_marks(self) -> list[str]:
        return footnotes({"A": self.conduct(self.a), "B": self.conduct(self.b)}.items())

    @property
    def change(self) -> str:
        if self.stop:
            return stops.stop_evidence(self.stop)
        text = formatting.change(self.gain)
        return text.replace("interval", "confidence sequence") if self.stopped else text

    @property
    def tiers(self) -> tiers.Tiers:
        return tiers.shared([each.results.cell.tiers for each in (self.a, self.b)])

    @property
    def verdict(self) -> str:
        return {1: "better", 0: "no detectable difference", -1: "worse"}[self.gain.direction]

    @property
    def conclusion(self) -> str:
        gain, size = self.gain, self.change
        tests = f"the {tiers.headline(self.tiers)} of " if "plus" in self.tiers else ""
        over = f"on {tests}{counted(gain.problems, 'common problem')}"
        if gain.direction:
            sentence = f"B is {self.verdict} than A {over} ({size})."
        elif self.stop:
            sentence = f"B is surely within {self.stop.margin:g} of A {over} ({size})."
        elif self.stopped:
            sentence = f"There is no detectable difference between A and B {over} ({size})."
        else:
            missed = formatting.could_be_missed(gain, "one")
            sentence = (
                f"There is no detectable difference between A and B {over} ({size}); {missed}."
            )
        if self.a.rules != self.b.rules:
            sentence += " They were graded under different rules."
        for letter, each in (("A", self.a), ("B", self.b)):
            if self.conduct(each).saw_hidden_tests:
                sentence += f" The hidden tests steered {letter}, so its score is not comparable."
        return sentence


def compare_pairs(pairs: Sequence[Pair], side: Side) -> list[Comparison]:
    return [_compare(a, b, side, len(pairs)) for a, b in pairs]


def _compare(a: ComparedCell, b: ComparedCell, side: Side, comparisons: int) -> Comparison:
    aside = {*a.set_aside, *b.set_aside}
    planned = [problem for problem in _planned_by_both(a, b) if problem not in aside]
    common = common_problems(a, b)
    stop = _stop_of(a, b, side)
    if stop:
        # The runs that were under way at the stop came after its decision.
        planned, comparisons = planned[: stop.problems], stop.comparisons
        common = [p for p in planned if p in a.results.runs and p in b.results.runs] or common
    contrasts = {t: _contrast(a, b, side, t, common, planned, comparisons) for t in TIERS}
    if stop:
        contrasts["plus"] = _as_decided(contrasts["plus"], stop)
    return Comparison(a, b, side, contrasts, differences(a, b, side), common, stop)


def _planned_by_both(a: ComparedCell, b: ComparedCell) -> list[str]:
    """Of a stopped cell, only those that it came to."""
    ours, theirs = (stops.finished_prefix(e.results) if e.stopped else e.planned for e in (a, b))
    ordered, others = (theirs, set(ours)) if b.stopped else (ours, set(theirs))
    return [problem for problem in ordered if problem in others]


def _stop_of(a: ComparedCell, b: ComparedCell, side: Side) -> Stop | None:
    """A stop says nothing of first attempts that a harness went on from."""
    if side == "baseline" and not all(each.results.conduct.is_plain for each in (a, b)):
        return None
    return stops.stop_between(a.info, a.results.cell, b.info, b.results.cell)


def _as_decided(contrast: Contrast, stop: Stop) -> Contrast:
    gain = contrast.difference.estimate
    corrected = replace(gain.corrected, low=stop.low, high=stop.high)
    decided = replace(gain, mean=stop.mean, low=stop.low, high=stop.high, corrected=corrected)
    return replace(contrast, difference=replace(contrast.difference, estimate=decided))


def _contrast(
    a: ComparedCell,
    b: ComparedCell,
    side: Side,
    tier: Tier,
    common: Sequence[str],
    planned: Sequence[str],
    comparisons: int,
) -> Contrast:
    of_a, of_b = _tallies(a, side, tier), _tallies(b, side, tier)
    paired = [Flip(problem, of_a[problem], of_b[problem]) for problem in common]
    anytime = a.stopped or b.stopped
    gain = estimate_gain([e.change for e in paired], comparisons=comparisons, anytime=anytime)
    bounds = [(_bounds(a, of_a, problem), _bounds(b, of_b, problem)) for problem in planned]
    worst = [other.worst - one.best for one, other in bounds]
    best = [other.best - one.worst for one, other in bounds]
    size = len(planned)
    missing = None if worst == best else Extremes(math.fsum(worst) / size, math.fsum(best) / size)
    return Contrast(
        estimate_rate([each.a.share for each in paired], anytime=anytime),
        estimate_rate([each.b.share for each in paired], anytime=anytime),
        Figure(gain, missing),
        sorted((each for each in paired if each.change), key=lambda each: -abs(each.change)),
        worst,
    )


def _tallies(compared: ComparedCell, side: Side, tier: Tier) -> dict[str, Tally]:
    return {
        problem: Tally(sum(solves(answer(run, side), tier) for run in runs), len(runs))
        for problem, runs in compared.results.runs.items()
    }


def _bounds(compared: ComparedCell, tallies: Mapping[str, Tally], problem: str) -> Extremes:
    """A problem's pass rate, had its missing runs all gone one way."""
    tally, runs = tallies.get(problem, Tally(0, 0)), compared.planned[problem]
    return Extremes(tally.solved / runs, (tally.solved + runs - tally.runs) / runs)
