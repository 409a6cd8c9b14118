"""The one sentence that says which model to choose."""

from collections.abc import Sequence

from evalmill.analysis import formatting
from evalmill.analysis.leaderboard.board import Column, Entry
from evalmill.analysis.leaderboard.naming import some_of


def choice(entries: Sequence[Entry], columns: Sequence[Column]) -> str:
    if len(entries) < 2:
        return ""
    counted = [column.name for column in columns if column.in_average]
    if not counted:
        return "No choice can be made: no two were graded on the same problems and rules."
    best, tied = entries[0], [each for each in entries if each.tied_with_best]
    if not tied:
        return "No choice can be made yet: none can be ranked."
    if not best.best:
        return (
            f"Choose among {some_of([each.label for each in tied])}: cells were stopped early, so "
            "to rank them, run again without [stop]."
        )
    others = [each for each in entries[1:] if each.average and each.behind]
    if best.average is None or not others:
        return _without_a_ranking(best, entries)
    what = "average" if len(counted) > 1 else f"pass@1 on {counted[0]}"
    among = " of those that are ranked" if len(others) < len(entries) - 1 else ""
    level = others[0].average and best.average.mean - others[0].average.mean < 1e-12
    lead = (
        f"Choose {best.label}: it {'shares' if level else 'has'} the highest {what}{among}, "
        f"{formatting.rate(best.average.mean)}"
    )
    if rest := [each.label for each in tied[1:]]:
        return f"{lead}, but {some_of(rest)} cannot be told from it{_despite(entries)}."
    rivals = others[0].label if len(others) == 1 else "each of the others"
    return f"{lead}, and is detectably better than {rivals}{_despite(entries)}."


def _without_a_ranking(best: Entry, entries: Sequence[Entry]) -> str:
    if not any(scores.cell.stops for each in entries for scores in each.cells.values()):
        return f"No choice can be made yet: only {best.label} can be ranked."
    unjudged = [e for e in entries[1:] if not any(s.cell.stops for s in e.cells.values())]
    among = " that it was compared with" if any(each.unranked for each in unjudged) else ""
    return (
        f"Choose {best.label}: the sweep stopped once each other model{among} was surely worse "
        f"than it or than another{_despite(entries)}."
    )


def _despite(entries: Sequence[Entry]) -> str:
    cells = entries[0].cells.values()
    if any(each.runs < each.planned_runs and not each.cell.stops for each in cells):
        return "; some of its runs are missing, which may flatter it"
    if any(each.warnings for entry in entries for each in entry.cells.values()):
        return "; what the warnings name may change that"
    return ""
