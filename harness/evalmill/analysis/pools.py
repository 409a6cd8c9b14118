"""What selectors make of pools of answers that are already graded, with their ties averaged."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean

from evalmill.analysis.as_json import Json, figure_json
from evalmill.analysis.results import CellResults
from evalmill.analysis.scores import Extremes, Figure, Measured, bounded
from evalmill.analysis.stops import on_prefix
from evalmill.analysis.strategy import checks_hidden_tests, may_retry
from evalmill.analysis.summary import CellSummary
from evalmill.statistics import Estimate, Gain, estimate_gain, estimate_rate
from evalmill.sweepfile.records import TIERS, Cell, Tier
from evalmill.verdict import Grade

Rates = Mapping[Tier, Figure[Estimate]]


@dataclass(frozen=True)
class RankedPool:
    """The answers of which one is chosen: a problem's, or under `candidates` a run's.

    By each selector's name, `standings` has its score for each answer, and `used` what it read of
    the benchmark: "base" tests, their "inputs", or neither.
    """

    problem: str
    grades: Sequence[Grade]
    standings: Mapping[str, Sequence[float]]
    used: Mapping[str, frozenset[str]]

    @cached_property
    def best(self) -> dict[str, float]:
        """The standing of those that each selector chose."""
        return {name: max(scores) for name, scores in self.standings.items()}

    def passes(self, tier: Tier) -> list[bool]:
        return [each.base if tier == "base" else each.plus for each in self.grades]

    def one_sample(self, tier: Tier) -> float:
        return fmean(self.passes(tier))

    def ceiling(self, tier: Tier) -> float:
        return float(any(self.passes(tier)))

    def selected(self, tier: Tier, selector: str) -> float:
        chosen = [each == self.best[selector] for each in self.standings[selector]]
        return fmean(self.passes(tier), weights=chosen)

    def gain(self, tier: Tier, selector: str) -> float:
        return self.selected(tier, selector) - self.one_sample(tier)


@dataclass(frozen=True)
class Choice:
    """One selector's pass@1, and its gain over one sample."""

    name: str
    selected: Rates
    gain: Mapping[Tier, Figure[Gain]]
    used: Sequence[str]


@dataclass(frozen=True)
class PoolFigures:
    """A cell's figures. `fewest` and `most` count a pool's answers."""

    cell: Cell
    fewest: int
    most: int
    one_sample: Rates
    ceiling: Rates
    choices: Sequence[Choice]

    @property
    def not_comparable(self) -> str:
        if checks_hidden_tests(self.cell):
            return (
                "Not comparable with leaderboards or other harnesses: the hidden tests that score "
                "these answers also steered their retries."
            )
        tests = "base tests" if "plus" in self.cell.tiers else "tests that score it"
        words = {"base": f"the {tests}", "inputs": f"the inputs of the {tests}"}
        text = "Not comparable with leaderboards: one of several answers"
        text += ", each after its retries." if may_retry(self.cell) else "."
        for use, what in words.items():
            if names := [each.name for each in self.choices if use in each.used]:
                text += f" {what.capitalize()} steered {' and '.join(names)}."
        return text


def has_candidates(cell: Cell) -> bool:
    return cell.harness is not None and cell.harness.candidates > 1


def pool_figures(
    results: CellResults, summary: CellSummary, pools: Sequence[RankedPool], comparisons: int
) -> PoolFigures | None:
    """Over the problems that the cell's other figures count. None if there are none."""
    scored = on_prefix(results)
    if summary.doubts and summary.doubts.set_aside:
        scored = scored.without(summary.doubts.causes)
    if not (pools := [each for each in pools if each.problem in scored.runs]):
        return None
    anytime = bool(results.cell.stops)
    rate = partial(estimate_rate, anytime=anytime)
    gain = partial(estimate_gain, comparisons=comparisons, anytime=anytime)
    choices = [
        Choice(
            name,
            _by_tier(scored, pools, partial(RankedPool.selected, selector=name), rate),
            _by_tier(scored, pools, partial(RankedPool.gain, selector=name), gain, lowest=-1.0),
            sorted({use for each in pools for use in each.used[name]}),
        )
        for name in pools[0].standings
    ]
    sizes = [len(each.grades) for each in pools]
    one_sample = _by_tier(scored, pools, RankedPool.one_sample, rate)
    ceiling = _by_tier(scored, pools, RankedPool.ceiling, rate)
    return PoolFigures(results.cell, min(sizes), max(sizes), one_sample, ceiling, choices)


def _by_tier(
    results: CellResults,
    pools: Sequence[RankedPool],
    value: Callable[[RankedPool, Tier], float],
    estimate: Callable[[list[float]], Measured],
    lowest: float = 0.0,
) -> dict[Tier, Figure[Measured]]:
    figures, planned = {}, results.planned()
    for tier in TIERS:
        values, extremes = defaultdict[str, list[float]](list), {}
        for pool in pools:
            values[pool.problem].append(value(pool, tier))
        for problem, some in values.items():
            missing = planned[problem] - len(results.runs[problem])
            # A run that is missing from its problem's one pool could have been the choice.
            if has_candidates(results.cell) or not missing:
                ends = (math.fsum([*some, end * missing]) for end in (lowest, 1.0))
                extremes[problem] = Extremes(*(end / (len(some) + missing) for end in ends))
        means = estimate([fmean(some) for some in values.values()])
        figures[tier] = bounded(results, means, extremes, lowest)
    return figures


def pools_json(figures: PoolFigures | None) -> Json:
    """More keys for a cell. `selected` is the first selector's, laid out as `baseline` is."""
    if figures is None:
        return {"selected": None, "selection": None}

    def rates(by_tier: Rates) -> Json:
        return {tier: {"pass@1": figure_json(each)} for tier, each in by_tier.items()}

    selectors = {
        choice.name: {
            "selected": rates(choice.selected),
            "gain": {tier: figure_json(each) for tier, each in choice.gain.items()},
            "used": list(choice.used),
        }
        for choice in figures.choices
    }
    return {
        "selected": rates(figures.choices[0].selected),
        "selection": {
            "candidates": {"fewest": figures.fewest, "most": figures.most},
            "one_sample": rates(figures.one_sample),
            "ceiling": rates(figures.ceiling),
            "selectors": selectors,
            "not_comparable": figures.not_comparable,
        },
    }
