"""Who is ranked, on which benchmarks, and who cannot be told from the best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalmill.analysis.costs import mean_or_unknown
from evalmill.analysis.leaderboard.board import MOST_MISSING, Column, Entry
from evalmill.analysis.leaderboard.stopped import beaten, is_stopped
from evalmill.analysis.strategy import STEERED_MARK
from evalmill.statistics import Estimate
from evalmill.statistics.averages import average_gain, average_rate

# Equal averages may differ by rounding.
_DIGITS = 12


def averaged_columns(entries: Sequence[Entry]) -> frozenset[str]:
    """Those that rank the most cells. One odd file then costs the others no benchmark."""
    sets = [frozenset(entry.cells) for entry in entries]
    if len(sets) < 2:
        return frozenset().union(*sets)
    distinct = list(dict.fromkeys(sets))

    def merit(columns: frozenset[str]) -> tuple[int, int]:
        having = sum(columns <= each for each in sets)
        return (having * len(columns), len(columns)) if having > 1 else (0, -len(columns))

    shared = dict.fromkeys(one & other for one in distinct for other in distinct)
    return max([frozenset[str](), *shared], key=merit)


def rank(entries: Sequence[Entry], columns: Sequence[Column]) -> list[Entry]:
    """The best first, then by average, and last those that are not ranked."""
    counted = [column for column in columns if column.in_average]
    entries = [replace(each, unranked="; ".join(_obstacles(each, counted))) for each in entries]
    ranked = [
        replace(
            each,
            average=average_rate([each.cells[c.name].rates for c in counted]),
            tokens=mean_or_unknown(each.cells[c.name].tokens for c in counted),
        )
        for each in entries
        if not each.unranked
    ]
    ranked.sort(key=lambda each: -round(each.average.mean if each.average else 0, _DIGITS))
    if ranked:
        ranked.insert(0, ranked.pop(_leader(ranked, counted)))
    for place, entry in enumerate(ranked[1:], 1):
        behind = _less(entry, ranked[0], counted, comparisons=len(ranked) - 1)
        ranked[place] = replace(entry, behind=behind, tied_with_best=behind.high >= 0)
    ranked[:1] = [replace(each, tied_with_best=True) for each in ranked[:1]]
    return _with_stops([*ranked, *(each for each in entries if each.unranked)], counted)


def _obstacles(entry: Entry, counted: Sequence[Column]) -> Iterator[str]:
    if not counted:
        yield "no other has its problems under its rules"
    if lacking := [column.name for column in counted if column.name not in entry.cells]:
        yield f"it lacks {', '.join(lacking)}"
    cells = [(column, entry.cells[column.name]) for column in counted if column.name in entry.cells]
    if stopped := [column.name for column, scores in cells if scores.cell.stops]:
        yield f"it was stopped early on {', '.join(stopped)}"
    for column, scores in cells:
        if scores.cell.stops:
            continue
        if (share := column.finished(scores)) < 1 - MOST_MISSING - 1e-9:
            yield f"it has {int(share * 100)}% of the runs of {column.name}"
        elif not scores.rates:
            yield f"every problem of {column.name} is set aside"
    if _is_steered(entry, [column.name for column, _ in cells]):
        yield "the hidden tests steered it"


def _leader(ranked: Sequence[Entry], counted: Sequence[Column]) -> int:
    """The first, unless it owes its place to lacking problems that another has: hard ones, say."""
    place, tried = 0, {0}
    while True:
        leads = {
            at: math.fsum(math.fsum(some.values()) / len(some) for some in differences)
            for at, entry in enumerate(ranked)
            if at not in tried and all(differences := _differences(entry, ranked[place], counted))
        }
        if round(max(leads.values(), default=0), _DIGITS) <= 0:
            return place
        tried.add(place := max(leads, key=leads.__getitem__))


def _differences(entry: Entry, other: Entry, counted: Sequence[Column]) -> list[dict[str, float]]:
    pairs = [(entry.cells[c.name].rates, other.cells[c.name].rates) for c in counted]
    return [{p: its[p] - theirs[p] for p in its if p in theirs} for its, theirs in pairs]


def _less(entry: Entry, best: Entry, counted: Sequence[Column], comparisons: int) -> Estimate:
    """The true best is left unmarked only if one of the `comparisons` others seems to beat it."""
    if not all(differences := _differences(entry, best, counted)):
        return Estimate(0.0, None, -1.0, 1.0, 0)
    return average_gain(differences, comparisons=comparisons)


def _with_stops(entries: Sequence[Entry], counted: Sequence[Column]) -> list[Entry]:
    """A stopped cell has no score, so its entry stays in the running until a sequence beat it."""
    names = [column.name for column in counted]
    # One that is unfinished is not marked, but may already have beaten another.
    rivals = [each for each in entries if _is_rival(each, names)]
    stopped = {each.label for each in rivals if is_stopped(each, names)}
    out = beaten(rivals, names) if stopped else set()
    marked = [
        replace(each, tied_with_best=each.label not in out)
        if each.tied_with_best or each.label in stopped
        else each
        for each in entries
    ]
    if stopped:
        marked.sort(key=lambda each: not each.tied_with_best)
    left = [each for each in marked if each.tied_with_best]
    if len(left) == 1 or (left and not any(each.unranked for each in left)):
        marked[0] = replace(marked[0], best=True)
    return marked


def is_judged(entry: Entry, names: Sequence[str]) -> bool:
    """Whether it is in the running: ranked, or with all the benchmarks and a stop on some."""
    return not entry.unranked or (_is_rival(entry, names) and is_stopped(entry, names))


def _is_rival(entry: Entry, names: Sequence[str]) -> bool:
    return all(name in entry.cells for name in names) and not _is_steered(entry, names)


def _is_steered(entry: Entry, names: Sequence[str]) -> bool:
    return any(entry.cells[name].mark == STEERED_MARK for name in names)
