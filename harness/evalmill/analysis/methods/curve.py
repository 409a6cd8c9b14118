"""A curve for each model and benchmark that has a cell with several attempts or candidates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from evalmill.analysis.doubts import causes_of, rules_of, sets_aside
from evalmill.analysis.labels import column_of, row_of
from evalmill.analysis.methods import checks, lines, pools
from evalmill.analysis.methods.contests import Contest, Testing, against_control, rivals_tied
from evalmill.analysis.results import CellResults
from evalmill.analysis.scores import ceiling
from evalmill.analysis.stops import on_prefix
from evalmill.analysis.warnings.asked import temperature_of
from evalmill.statistics import Estimate, Gain, estimate_rate
from evalmill.statistics.equal_tokens import Mix, Outcomes, mean_of
from evalmill.sweepfile.records import Cell, SweepInfo, Tier


@dataclass(frozen=True)
class Level:
    """pass@1 at a mean of `tokens` a run, with up to so many `samples`."""

    samples: int
    tokens: float
    score: Estimate


@dataclass(frozen=True)
class Point:
    """A method at one budget. `ceiling` is how often any of its candidates' answers is right.

    It `leads` if it beats asking again and no method scores more for its tokens, and wins outright
    if none is `tied` with it. A method that lacks its control's tests has `over_one_sample`.
    """

    cell: Cell
    attempts: int
    candidates: int
    tokens: float
    score: Estimate
    ceiling: Estimate | None
    contest: Contest
    over_one_sample: Gain | None
    leads: bool
    tied: Sequence[str]


@dataclass(frozen=True)
class Line:
    """A method. It starts from the curve's one sample."""

    method: str
    checks: checks.Checks
    points: Sequence[Point]


@dataclass(frozen=True)
class Curve:
    """`cells` has its methods' ids, and `uncounted` the labels of cells without token counts."""

    model: str
    benchmark: str
    cells: Sequence[int]
    tiers: Sequence[Tier]
    comparisons: int
    uncounted: Sequence[str]
    missing_runs: int
    stopped: bool
    greedy: bool
    one_sample: Level | None = None
    lines: Sequence[Line] = ()
    controls: Mapping[checks.Checks, Sequence[Level]] = field(default_factory=dict)
    ceiling: Sequence[Level] = ()


def curves_of(info: SweepInfo, cells: Sequence[CellResults]) -> list[Curve]:
    """Each point is a chance of a false claim, so all of a file's are corrected together."""
    alike = defaultdict[str, list[CellResults]](list)
    for results in cells:
        cell = results.cell
        model = cell.model.model_dump(exclude={"prices"}) if cell.model else row_of(cell)
        alike[repr((model, column_of(cell), cell.benchmark_digest, cell.grading))].append(results)
    groups = [
        _Group(info, its)
        for its in alike.values()
        if any(lines.spends_more(each) and each.runs for each in its)
    ]
    comparisons = max(sum(group.claims for group in groups), 1)
    return [group.curve(comparisons) for group in groups]


class _Group:
    """The cells of one model on one benchmark, whose first answers are alike."""

    def __init__(self, info: SweepInfo, cells: Sequence[CellResults]) -> None:
        self._all = cells
        fair = sets_aside(rules_of(cells[0].cell, info))
        aside = {problem for each in cells if fair for problem in causes_of(each)}
        scored = [on_prefix(each).without(aside) for each in cells]
        self._uncounted = [each.cell.label for each in scored if not lines.knows_tokens(each)]
        self._cells = [e for e in scored if e.runs and e.cell.label not in self._uncounted]
        self._methods = lines.by_method([each for each in self._cells if lines.spends_more(each)])
        self._pool = pools.pool_of(self._cells, checks.NO_CHECK)
        self._one = pools.best_of(self._pool, 1)
        self._stopped = all(each.cell.stops for each in self._cells)

    @cached_property
    def _controls(self) -> dict[str, pools.AskingAgain]:
        """By method."""
        made: dict[checks.Checks, pools.AskingAgain | None] = {}
        found = {}
        for name, budgets in self._methods.items():
            outcomes = [each.outcomes for each in budgets]
            for wanted in (checks.control_checks(budgets[-1].results), checks.NO_CHECK):
                if wanted not in made:
                    made[wanted] = pools.asking_again(self._cells, wanted)
                if (control := made[wanted]) and all(map(control.covers, outcomes)):
                    found[name] = control
                    break
        return found

    @property
    def claims(self) -> int:
        return sum(
            len(budgets) * (1 + bool(self._rivals(name)) + self._lacks_tests(name))
            for name, budgets in self._methods.items()
        )

    def curve(self, comparisons: int) -> Curve:
        first = self._all[0].cell
        bare = Curve(
            model=_model_name([each.cell for each in self._all]),
            benchmark=column_of(first),
            cells=[each.cell.id for each in self._all if lines.spends_more(each)],
            tiers=first.tiers,
            comparisons=comparisons,
            uncounted=self._uncounted,
            missing_runs=sum(each.coverage.missing for each in self._all),
            stopped=any(each.cell.stops for each in self._all),
            greedy=temperature_of(first) == 0,
        )
        if not self._methods:
            return bare
        drawn = [
            Line(name, self._controls[name].checks, list(self._points(name, comparisons)))
            for name in self._methods
        ]
        most = max(point.tokens for line in drawn for point in line.points)
        sizes = lines.shown_up_to(pools.usual_size(self._pool))
        controls = {each.checks: each for each in self._controls.values()}
        return replace(
            bare,
            one_sample=self._level(1, self._one),
            lines=drawn,
            controls={its: self._up_to(most, _tries(each)) for its, each in controls.items()},
            ceiling=self._up_to(most, ((k, pools.best_of(self._pool, k)) for k in sizes)),
        )

    def _points(self, name: str, comparisons: int) -> Iterator[Point]:
        for each in self._methods[name]:
            cell, own = each.results.cell, each.outcomes
            testing = Testing(comparisons, bool(cell.stops))
            contest = against_control(own, self._controls[name], testing)
            better = contest.verdict == "better"
            tied = rivals_tied(own, self._rivals(name), testing) if better else None
            one = Mix({problem: self._one[problem] for problem in own}, 0)
            scores = [outcome.score for outcome in own.values()]
            best = ceiling(each.results, "plus")
            yield Point(
                cell=cell,
                attempts=each.attempts,
                candidates=checks.harness_of(cell).candidates,
                tokens=mean_of(own).tokens,
                score=estimate_rate(scores, anytime=testing.anytime),
                ceiling=best.estimate if best else None,
                contest=contest,
                over_one_sample=testing.gain(own, one) if self._lacks_tests(name) else None,
                leads=tied is not None,
                tied=tied or (),
            )

    def _rivals(self, name: str) -> dict[str, Sequence[Outcomes]]:
        """A method that the hidden tests steered is no rival to one that they did not."""
        own = self._controls[name].checks
        rivals: dict[str, Sequence[Outcomes]] = {}
        for other, control in self._controls.items():
            if other != name and (own.hidden or not control.checks.hidden):
                rivals[other] = [self._one, *(each.outcomes for each in self._methods[other])]
                if control.checks != own:
                    rivals[f"asking again with {control.checks.name}"] = control.estimated.budgets
        return rivals

    def _lacks_tests(self, name: str) -> bool:
        results = self._methods[name][-1].results
        return self._controls[name].checks.base and not results.conduct.used("base")

    def _level(self, samples: int, outcomes: Outcomes) -> Level:
        rate = estimate_rate([each.score for each in outcomes.values()], anytime=self._stopped)
        return Level(samples, mean_of(outcomes).tokens, rate)

    def _up_to(self, tokens: float, budgets: Iterator[tuple[int, Outcomes]]) -> list[Level]:
        """Those that cost more than the one before, until one has the methods' most tokens."""
        levels: list[Level] = []
        for samples, outcomes in budgets:
            if not levels or mean_of(outcomes).tokens > levels[-1].tokens:
                levels.append(self._level(samples, outcomes))
            if levels[-1].tokens >= tokens * (1 - 1e-9):
                break
        return levels


def _tries(control: pools.AskingAgain) -> Iterator[tuple[int, Outcomes]]:
    done = 0
    for tries in filter(None, (control.estimated, control.measured)):
        yield from ((k, tries.budgets[k - 1]) for k in lines.shown_up_to(tries.most) if k > done)
        done = tries.most


def _model_name(cells: Sequence[Cell]) -> str:
    """The words that the cells' rows start with, but for those of a method."""
    first, rows = cells[0], [row_of(cell).split() for cell in cells]
    columns = takewhile(lambda words: len(set(words)) == 1, zip(*rows, strict=False))
    shared = takewhile(lambda word: word not in first.method.split(), (each[0] for each in columns))
    return " ".join(shared) or (first.model.name if first.model else first.label)
