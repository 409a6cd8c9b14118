"""What a report of several cells opens with: the leaderboard, and its slices by a tag."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalmill.analysis import formatting
from evalmill.analysis.leaderboard import CellScores, Column, Entry, Leaderboard, Slice
from evalmill.analysis.strategy import MARK, STEERED_MARK
from evalmill.analysis.warnings.rules import CODES
from evalmill.report.document import Block, Heading, Paragraph, Row, Table
from evalmill.statistics import Estimate
from evalmill.wording import counted, some_of

BEST, TIED = "best", "tied"
_ACROSS = 3
TOKENS = "tokens"


def leaderboard_blocks(board: Leaderboard) -> Iterator[Block]:
    yield from warning_blocks(board)
    yield leaderboard_table(board)
    if board.choice:
        yield Paragraph(board.choice, "strong")
    yield from (Paragraph(each, "warning") for each in board.cautions)
    yield from key(board)
    yield from slice_blocks(board)


def leaderboard_table(board: Leaderboard) -> Table:
    entries, columns = board.entries, board.columns
    steps = any(e.step is not None and str(e.step) not in e.label for e in entries)
    average, marks = sum(column.in_average for column in columns) > 1, len(entries) > 1
    # Beside every benchmark's score they would not fit a terminal, so the average's stand for them.
    spent = [] if average else [c for c in columns if any(e.tokens is not None for e in c.cells)]
    in_all = average and any(entry.tokens is not None for entry in entries)

    def of_column(column: Column, scores: CellScores | None) -> list[str]:
        tokens = formatting.tokens(scores.tokens) if scores and scores.score else "-"
        return [score_text(column, scores), *[tokens] * (column in spent)]

    titles = (title for c in columns for title in [c.title, *[TOKENS] * (c in spent)])
    header = ["model", *["step"] * steps, *titles, *["average"] * average, *[TOKENS] * in_all]
    rows = [
        Row(
            [
                entry.label,
                *["" if entry.step is None else str(entry.step)] * steps,
                *(text for c in columns for text in of_column(c, entry.cells.get(c.name))),
                *[_figure(entry.average)] * average,
                *[formatting.tokens(entry.tokens) if entry.average else "-"] * in_all,
                *[standing(entry)] * marks,
            ],
            "strong" if marks and entry.best else "plain",
        )
        for entry in entries
    ]
    return Table([*header, *[""] * marks], rows, turns=True)


def standing(entry: Entry) -> str:
    return BEST if entry.best else TIED if entry.tied_with_best else ""


def score_text(column: Column, scores: CellScores | None) -> str:
    if scores is None:
        return "-"
    if scores.cell.stops:
        return f"stopped at {_done(column, scores)}"
    if scores.score is None:
        return "set aside" if scores.runs else "no runs"
    words = [_figure(scores.score), scores.mark, _if_partial(column, scores)]
    return " ".join(filter(None, [*words, "(warning)" * bool(scores.warnings)]))


def _done(column: Column, scores: CellScores) -> str:
    return f"{int(column.finished(scores) * 100 + 1e-9)}%"


def _if_partial(column: Column, scores: CellScores) -> str:
    return "" if (done := _done(column, scores)) == "100%" else f"({done} done)"


def _figure(estimate: Estimate | None) -> str:
    return formatting.with_interval(estimate, se=False) if estimate else "-"


def warning_blocks(board: Leaderboard) -> Iterator[Block]:
    """Each kind of warning once, with the first cell's counts and fix."""
    cells = [
        (board.name_of(entry, name), scores)
        for entry in board.entries
        for name, scores in entry.cells.items()
    ]
    for code in CODES:
        if found := [(name, w) for name, each in cells for w in each.warnings if w.code == code]:
            name, first = found[0]
            where = name
            if len(found) > 1:
                where = f"{len(found):,} of {counted(len(cells), 'cell')}"
                where += f" ({some_of([name for name, _ in found], 3)}). In the first"
            yield Paragraph(f"Warning, {code}, in {where}: {first.message} {first.fix}", "warning")


def key(board: Leaderboard) -> Iterator[Block]:
    cells = [scores for column in board.columns for scores in column.cells]
    tests = ", on base and plus tests," if any(len(e.cell.tiers) > 1 for e in cells) else ""
    text = f"Figures are pass@1{tests} with its 95% interval."
    if sum(column.in_average for column in board.columns) > 1:
        text += " Each benchmark counts the same in the average."
    if any(each.tokens is not None for each in cells):
        text += " Tokens are those of a run, with all its calls."
    if any(len(column.problems) < column.size for column in board.columns):
        text += " A score on some of a benchmark's problems is not a score on the whole benchmark."
    if any(standing(entry) == TIED for entry in board.entries):
        text += (
            f" A {TIED} model cannot be told from the best by a paired test,"
            " corrected for having picked the best."
        )
    yield Paragraph(text, "quiet")
    yield from (Paragraph(each, "quiet") for each in _marks(board))


def _marks(board: Leaderboard) -> Iterator[str]:
    cells = [(e.label, s.conduct) for e in board.entries for s in e.cells.values() if s.runs]
    if marked := [(label, conduct) for label, conduct in cells if conduct.mark == MARK]:
        base = {label: None for label, conduct in marked if conduct.used("base")}
        inputs = {e: None for e, its in marked if its.used("inputs") and e not in base}
        text = f"{MARK} Not comparable with leaderboards: reached with more than one attempt"
        text += ", or by an agent that used tests." if any(c.is_plain for _, c in marked) else "."
        if base:
            every = len(base) > 1 and len(base) == len(dict(marked))
            text += f" The base tests steered {'each' if every else some_of(list(base))}."
        if inputs:
            text += f" The base tests' inputs alone steered {some_of(list(inputs))}."
        yield text
    if steered := [conduct for _, conduct in cells if conduct.saw_hidden_tests]:
        what = "answers" if any(conduct.selects for conduct in steered) else "retries"
        why = f"the hidden tests steered its {what}"
        yield f"{STEERED_MARK} Not comparable with any other score: {why}."


def slice_blocks(board: Leaderboard) -> Iterator[Block]:
    by_column: defaultdict[str, list[Slice]] = defaultdict(list)
    for each in board.slices:
        by_column[each.column].append(each)
    for column in board.columns if board.by else ():
        if not (slices := by_column[column.name]):
            yield Paragraph(f"The problems of {column.name} have no such tag.", "quiet")
            continue
        yield Heading(f"{column.name} by {board.by}")
        cells = {e.label: e.cells[column.name] for e in board.entries if column.name in e.cells}
        titles = {
            label: " ".join(filter(None, [label, each.mark, _if_partial(column, each)]))
            for label, each in cells.items()
            if any(label in s.scores for s in slices)
        }
        yield from _slice_tables(board.by or "", slices, titles)
        if stopped := [label for label, each in cells.items() if each.cell.stops]:
            yield Paragraph(
                f"Stopped early, so with no score to slice: {some_of(stopped)}.", "quiet"
            )


def _slice_tables(tag: str, slices: Sequence[Slice], titles: dict[str, str]) -> Iterator[Table]:
    """Whichever are fewer go across, a few at a time, so that a table fits a terminal."""
    if len(slices) <= len(titles):
        for start in range(0, len(slices), _ACROSS):
            some = slices[start : start + _ACROSS]
            header = ["model", *(f"{s.value} ({counted(s.problems, 'problem')})" for s in some)]
            rows = [[t, *(_figure(s.scores.get(e)) for s in some)] for e, t in titles.items()]
            yield Table(header, [Row(each) for each in rows])
        return
    for start in range(0, len(titles), _ACROSS):
        labels = list(titles)[start : start + _ACROSS]
        rows = [
            [s.value, f"{s.problems:,}", *(_figure(s.scores.get(label)) for label in labels)]
            for s in slices
        ]
        yield Table([tag, "problems", *map(titles.__getitem__, labels)], [Row(e) for e in rows])
