"""Who is ranked, on which benchmarks, and who cannot be told from the best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalmill.analysis.leaderboard.board import MOST_MISSING, Column, Entry
from evalmill.analysis.strategy import STEERED_MARK
from evalmill.statistics import Estimate
from evalmill.statistics.averages import average_gain, average_rate
from evalmill.sweepfile.records import cell_key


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
        replace(each, average=average_rate([each.cells[c.name].rates for c in counted]))
        for each in entries
        if not each.unranked
    ]
    # Equal averages may differ by rounding, and then keep the order of the files.
    ranked.sort(key=lambda each: -round(each.average.mean if each.average else 0, 12))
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
    if any(scores.mark == STEERED_MARK for _, scores in cells):
        yield "the hidden tests steered it"


def _less(entry: Entry, best: Entry, counted: Sequence[Column], comparisons: int) -> Estimate:
    """The true best is left unmarked only if one of the `comparisons` others seems to beat it."""
    pairs = [(entry.cells[c.name].rates, best.cells[c.name].rates) for c in counted]
    differences = [{p: its[p] - top[p] for p in its if p in top} for its, top in pairs]
    if not all(differences):
        return Estimate(0.0, None, -1.0, 1.0, 0)
    return average_gain(differences, comparisons=comparisons)


def _with_stops(entries: Sequence[Entry], counted: Sequence[Column]) -> list[Entry]:
    """A stopped cell has no score, so its entry stays in the running until a sequence beat it."""
    names = [column.name for column in counted]
    whole = [each for each in entries if names and all(name in each.cells for name in names)]
    stopped = [each for each in whole if any(each.cells[name].cell.stops for name in names)]
    rivals = {each.label for each in stopped if not _is_steered(each)}
    beaten = _beaten(whole, names) if stopped else set()
    marked = [
        replace(each, tied_with_best=each.label not in beaten)
        if each.tied_with_best or each.label in rivals
        else each
        for each in entries
    ]
    if stopped:
        marked.sort(key=lambda each: not each.tied_with_best)
    left = [each for each in marked if each.tied_with_best]
    if len(left) == 1 or (left and not any(each.unranked for each in left)):
        marked[0] = replace(marked[0], best=True)
    return marked


def _is_steered(entry: Entry) -> bool:
    return any(scores.mark == STEERED_MARK for scores in entry.cells.values())


def _beaten(entries: Sequence[Entry], names: Sequence[str]) -> set[str]:
    """Those that are surely worse than one and the same other, on every benchmark."""
    outcomes = []
    for name in names:
        cells = {entry.label: entry.cells[name] for entry in entries}
        labels = {cell_key(each.info, each.cell): label for label, each in cells.items()}
        outcomes.append(
            {
                (label, other) if stop.verdict == "worse" else (other, label)
                for label, scores in cells.items()
                for stop in scores.cell.stops
                if stop.verdict != "within"
                and not stop.regraded
                and (other := labels.get(stop.against_key))
            }
        )
    return {loser for loser, _ in set.intersection(*outcomes)}
