"""Who is out of the running, where stopped cells leave some models without an average."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import takewhile

from evalmill.analysis.leaderboard.board import Entry
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.stops import finished_prefix, stop_between
from evalmill.statistics import estimate_gain
from evalmill.statistics.estimates import ALPHA
from evalmill.sweepfile.records import cell_key

# To test every pair would take time in the square of the files, and rule out hardly any more.
_LEADERS = 3


def is_stopped(entry: Entry, names: Sequence[str]) -> bool:
    return any(entry.cells[name].cell.stops for name in names if name in entry.cells)


def beaten(entries: Sequence[Entry], names: Sequence[str]) -> set[str]:
    """Those whose average is surely lower than another's, where either of the two was stopped.

    The benchmarks' upper ends are added up, so all must hold at once, against every other model.
    """
    comparisons = (len(entries) - 1) * len(names)
    leaders = sorted(entries, key=lambda entry: -_rough_average(entry, names))[:_LEADERS]
    partners = _partners(entries, names)
    prefix = cache(finished_prefix)

    def most(own: CellScores, other: CellScores) -> float:
        """The upper end for the difference. A stop's own holds if it was corrected for enough."""
        stop = stop_between(other.info, other.cell, own.info, own.cell)
        if stop and stop.alpha / stop.comparisons <= ALPHA / comparisons:
            return stop.high
        anytime = bool(own.cell.stops or other.cell.stops)
        first, second = (own, other) if own.cell.stops else (other, own)
        problems = [p for p in (prefix(first) if anytime else first.planned) if p in second.planned]
        if second.cell.stops:
            problems = list(takewhile(set(prefix(second)).__contains__, problems))
        aside = {*own.set_aside, *other.set_aside}
        values = [_most(own, p) - _least(other, p) for p in problems if p not in aside]
        if not values:
            return 1.0
        return estimate_gain(values, comparisons=comparisons, anytime=anytime).corrected.high

    def loses(entry: Entry, rival: Entry) -> bool:
        if rival is entry or not (is_stopped(entry, names) or is_stopped(rival, names)):
            return False
        return math.fsum(most(entry.cells[name], rival.cells[name]) for name in names) < 0

    return {
        entry.label
        for entry in entries
        if any(loses(entry, rival) for rival in (*partners[entry.label].values(), *leaders))
    }


def _partners(entries: Sequence[Entry], names: Sequence[str]) -> Mapping[str, dict[str, Entry]]:
    """For each, those with which it shares a stop."""
    cells = [(entry, entry.cells[name]) for entry in entries for name in names]
    owners = {cell_key(scores.info, scores.cell): entry for entry, scores in cells}
    partners: dict[str, dict[str, Entry]] = {entry.label: {} for entry in entries}
    for entry, scores in cells:
        for other in filter(None, (owners.get(stop.against_key) for stop in scores.cell.stops)):
            partners[entry.label][other.label], partners[other.label][entry.label] = other, entry
    return partners


def _rough_average(entry: Entry, names: Sequence[str]) -> float:
    rates = (entry.cells[name].rates.values() for name in names)
    return math.fsum(math.fsum(each) / max(len(each), 1) for each in rates)


def _least(scores: CellScores, problem: str) -> float:
    """Had every missing run been wrong."""
    return scores.solved.get(problem, (0, 0))[0] / scores.planned[problem]


def _most(scores: CellScores, problem: str) -> float:
    passed, runs = scores.solved.get(problem, (0, 0))
    return 1 - (runs - passed) / scores.planned[problem]
