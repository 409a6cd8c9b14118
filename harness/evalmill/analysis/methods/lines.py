"""Each method's budgets, with what they gave on each problem."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from evalmill.analysis.methods.checks import harness_of
from evalmill.analysis.repairs import answer_after
from evalmill.analysis.results import CellResults, answer
from evalmill.settings import HarnessSettings, Part, RunBudget
from evalmill.statistics.equal_tokens import Outcome, Outcomes, mean_of
from evalmill.sweepfile.records import RunRecord

# Each point is one more comparison to correct for, so a long axis is thinned.
_SHOWN = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024)
_BUDGETS = {"max_attempts", "candidates", "budget"}


@dataclass(frozen=True)
class Spending:
    """A cell's runs, each candidate cut short at `attempts`."""

    results: CellResults
    attempts: int
    outcomes: Outcomes


def shown_up_to(most: int) -> list[int]:
    return [*(count for count in _SHOWN if count < most), most]


def spends_more(results: CellResults) -> bool:
    """Whether a run may take more than one sample."""
    harness = harness_of(results.cell)
    return harness.max_attempts > 1 or harness.candidates > 1


def knows_tokens(results: CellResults) -> bool:
    attempts = (attempt for run in results.all_runs() for attempt in run.attempts)
    return all(None not in (a.usage.tokens, a.reply.usage.tokens) for a in attempts)


def cut_short(results: CellResults, attempts: int | None) -> Outcomes:
    """With None, the runs are whole."""

    def outcome(run: RunRecord) -> Outcome:
        kept = answer(run, "harness") if attempts is None else answer_after(run, attempts)
        tokens = sum(each.usage.tokens or 0 for each in run.attempts[:attempts])
        return Outcome(kept.grade.plus, tokens)

    return {
        problem: Outcome(*map(fmean, zip(*map(outcome, runs), strict=True)))
        for problem, runs in results.runs.items()
    }


def by_method(cells: Sequence[CellResults]) -> dict[str, list[Spending]]:
    """Each method's budgets, the cheapest first."""
    methods = defaultdict[str, list[CellResults]](list)
    for results, name in zip(cells, _names(cells), strict=True):
        methods[name].append(results)
    return {
        name: sorted(_budgets(its), key=lambda each: mean_of(each.outcomes).tokens)
        for name, its in methods.items()
    }


def _budgets(cells: Sequence[CellResults]) -> Iterator[Spending]:
    """Where cells overlap, the one with most runs, and then the one whose own budget it is."""
    several_limits = len({harness_of(each.cell).budget for each in cells}) > 1
    taken: dict[tuple[int, int, RunBudget], tuple[CellResults, bool]] = {}
    for results in sorted(cells, key=lambda each: (-each.coverage.done, _attempts(each))):
        harness = harness_of(results.cell)
        limited = several_limits and harness.budget != RunBudget()
        cuts = [] if harness.candidates > 1 or limited else shown_up_to(harness.max_attempts)[1:-1]
        for attempts in (*cuts, harness.max_attempts):
            key = (harness.candidates, attempts, harness.budget)
            taken.setdefault(key, (results, attempts in cuts))
    seen: list[Outcomes] = []
    for (_, attempts, _), (results, cut) in sorted(taken.items(), key=lambda item: item[0][:2]):
        # A limit that no run reached gives the same point again.
        if (outcomes := cut_short(results, attempts if cut else None)) not in seen:
            seen.append(outcomes)
            yield Spending(results, attempts, outcomes)


def _attempts(results: CellResults) -> int:
    return harness_of(results.cell).max_attempts


def _names(cells: Sequence[CellResults]) -> list[str]:
    """0.1 stored no method. There it is the repair's name or, if that is ambiguous, a label."""
    harnesses = [harness_of(each.cell) for each in cells]
    kinds = [each.model_dump_json(exclude=_BUDGETS) for each in harnesses]
    plain = {kind: _what_it_does(each) for kind, each in zip(kinds, harnesses, strict=True)}
    names = list(plain.values())
    return [
        results.cell.method
        or (plain[kind] if names.count(plain[kind]) == 1 else cells[kinds.index(kind)].cell.label)
        for results, kind in zip(cells, kinds, strict=True)
    ]


def _what_it_does(harness: HarnessSettings) -> str:
    parts: list[Part] = [harness.repair] * (harness.max_attempts > 1)
    parts += [harness.select or "best-verdict"] * (harness.candidates > 1)
    return " + ".join(str(p.get("name") if isinstance(p, dict) else p) for p in parts)
