"""The one sentence that says which model to choose."""

from collections.abc import Sequence

from evalmill.analysis import formatting
from evalmill.analysis.leaderboard.board import Column, Entry
from evalmill.analysis.leaderboard.ranking import is_judged
from evalmill.wording import some_of

_ROUNDING = 1e-12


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
    if best.average is None or best.behind or not others:
        return _without_a_ranking(best, entries, counted)
    what = "average" if len(counted) > 1 else f"pass@1 on {counted[0]}"
    among = " of those that are ranked" if len(others) < len(entries) - 1 else ""
    gap = best.average.mean - max(each.average.mean for each in others if each.average)
    lead = f"Choose {best.label}: "
    if gap < -_ROUNDING:
        lead += f"on the problems that it shares with each, it has the highest {what}{among}"
    else:
        lead += f"it {'shares' if gap < _ROUNDING else 'has'} the highest {what}{among}, "
        lead += formatting.rate(best.average.mean)
    if rest := [each.label for each in tied[1:]]:
        return f"{lead}, but {some_of(rest)} cannot be told from it{_despite(entries)}."
    rivals = others[0].label if len(others) == 1 else "each of the others"
    return f"{lead}, and is detectably better than {rivals}{_despite(entries)}."


def _without_a_ranking(best: Entry, entries: Sequence[Entry], counted: Sequence[str]) -> str:
    judged = [each for each in entries[1:] if is_judged(each, counted)]
    if not judged:
        if best.unranked:
            return f"No choice can be made yet: {best.label} was stopped, and no other is ranked."
        return f"No choice can be made yet: only {best.label} can be ranked."
    if rest := [each.label for each in judged if each.tied_with_best]:
        return f"Choose {best.label}, though {some_of(rest)} cannot be told from it."
    among = " that it was compared with" if len(judged) < len(entries) - 1 else ""
    worse = f"each other model{among} is surely worse than it or than another"
    if len(entries) == 2:
        worse = f"{judged[0].label} is surely worse"
    return f"Choose {best.label}: cells were stopped early, and {worse}{_despite(entries)}."


def _despite(entries: Sequence[Entry]) -> str:
    cells = entries[0].cells.values()
    if any(each.runs < each.planned_runs and not each.cell.stops for each in cells):
        return "; some of its runs are missing, which may flatter it"
    if any(each.warnings for entry in entries for each in entry.cells.values()):
        return "; what the warnings name may change that"
    return ""
