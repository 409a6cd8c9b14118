"""Scores on the problems that share a value of a tag, such as a difficulty or a month."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalmill.analysis.leaderboard.board import Column, Entry, Slice
from evalmill.benchmarks.tags import month_of
from evalmill.errors import InputError
from evalmill.statistics import estimate_rate
from evalmill.wording import did_you_mean, natural_order, quote

MOST_VALUES = 200
UNTAGGED = "(none)"
_DATE, _MONTH = "date", "month"
_LEVELS = ("easy", "introductory", "medium", "interview", "hard", "competition")


def slices(tag: str, entries: Sequence[Entry], columns: Sequence[Column]) -> list[Slice]:
    known = {name for column in columns for each in column.cells for name in each.cell.tags}
    stored = _DATE if tag == _MONTH and tag not in known else tag
    if stored not in known:
        raise InputError(_no_such_tag(tag, known))
    return [each for column in columns for each in _of_column(stored, entries, column)]


def _no_such_tag(tag: str, known: set[str]) -> str:
    if not known:
        return (
            f"No problem here has a tag, so none has {quote(tag)}. Tags come from a benchmark's "
            'rows: "difficulty", "date", or the keys of "tags".'
        )
    names = sorted(known | ({_MONTH} if _DATE in known else set()))
    listed = ", ".join(map(quote, names[:20]))
    return f"No problem has the tag {quote(tag)}.{did_you_mean(tag, names)} The tags are {listed}."


def _of_column(tag: str, entries: Sequence[Entry], column: Column) -> Iterator[Slice]:
    values = column.tag(tag)
    problems: defaultdict[str, list[str]] = defaultdict(list)
    for problem in column.problems if values else ():
        value = values.get(problem, UNTAGGED)
        problems[month_of(value) if tag == _DATE else value].append(problem)
    if len(problems) > MOST_VALUES:
        raise InputError(
            f"The tag {quote(tag)} has {len(problems):,} values in {column.name}, and --by takes "
            f"{MOST_VALUES}. Choose another tag, or group `evalmill.load(...).problems()` by it."
        )
    cells = {e.label: its for e in entries if (its := e.cells.get(column.name)) and its.score}
    for value in sorted(problems, key=_order):
        some = problems[value]
        rates = {label: [e.rates[p] for p in some if p in e.rates] for label, e in cells.items()}
        scores = {label: estimate_rate(its) for label, its in rates.items() if its}
        count = max((each.problems for each in scores.values()), default=len(some))
        yield Slice(column.name, value, count, scores)


def _order(value: str) -> tuple[bool, int, str]:
    level = _LEVELS.index(value.lower()) if value.lower() in _LEVELS else len(_LEVELS)
    return value == UNTAGGED, level, natural_order(value)
