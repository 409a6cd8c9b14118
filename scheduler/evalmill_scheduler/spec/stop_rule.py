"""The scheduler's side of [stop]: which cell is compared with which."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalmill.errors import InputError
from evalmill.grading.grader import RULES
from evalmill.wording import counted, quote
from evalmill_scheduler.spec.earlier import EarlierCell, choose_row
from evalmill_scheduler.spec.schema import StopTable
from evalmill_scheduler.spec.sweep import PlannedCell, StopRule, Sweep


def with_stop(sweep: Sweep, table: StopTable | None, earlier: Sequence[EarlierCell]) -> Sweep:
    if table is None:
        return sweep
    warnings = list(sweep.warnings)
    if earlier:
        pairs = [(at, _earlier_for(cell, earlier)) for at, cell in enumerate(sweep.cells)]
        warnings += (told for at, its in pairs for told in _check(sweep.cells[at], earlier[its]))
    else:
        pairs = _pairs_within(sweep.cells, table.against)
    rule = StopRule(tuple(pairs), tuple(earlier), table.margin, table.alpha, table.ahead)
    return replace(sweep, stop=rule, warnings=tuple(dict.fromkeys(warnings)))


def _pairs_within(cells: Sequence[PlannedCell], against: str | None) -> list[tuple[int, int]]:
    rows = list(dict.fromkeys(cell.row for cell in cells))
    row = choose_row(rows, against, "the sweep") if against else rows[0]
    if len(rows) == 1:
        raise InputError(
            "[stop] has nothing to compare with. Add another [[model]], or name an earlier sweep "
            'file: against = "shipped.db".'
        )
    references = {cell.column: at for at, cell in enumerate(cells) if cell.row == row}
    return [(at, references[cell.column]) for at, cell in enumerate(cells) if cell.row != row]


def _earlier_for(cell: PlannedCell, earlier: Sequence[EarlierCell]) -> int:
    """A benchmark that was relabelled or imported, or whose file has grown, is still found."""
    benchmark = cell.benchmark
    likeness = [
        (
            e.benchmark_digest == benchmark.digest,
            e.column == cell.column,
            e.benchmark == benchmark.name,
            sum(problem.task_id in e.problems for problem in cell.problems),
        )
        for e in earlier
    ]
    if not any(best := max(likeness)):
        raise InputError(
            f"[stop] compares with {earlier[0].file}, which has no results on {cell.column}, only "
            f"on {', '.join(quote(each.column) for each in earlier)}. Run its model on that "
            "benchmark too, or give that benchmark a sweep without [stop]."
        )
    return likeness.index(best)


def _check(cell: PlannedCell, earlier: EarlierCell) -> Iterator[str]:
    """Raises for what would make the comparison wrong, and yields what only weakens it."""
    whose = f"[stop] compares with {earlier.file}, which"
    if earlier.rules != cell.grading.rules:
        raise InputError(
            f"{whose} was graded under rules = {quote(earlier.rules)}, not "
            f"{quote(cell.grading.rules)}. Make a copy to compare with: `evalmill grade` with "
            f"--rules {cell.grading.rules} and --out."
        )
    if earlier.rules_version not in ("", RULES):
        raise InputError(
            f"{whose} was graded by another version of the rules. Make a copy to compare with: "
            "`evalmill grade` with --out."
        )
    shared = [
        (p, earlier.problems[p.task_id]) for p in cell.problems if p.task_id in earlier.problems
    ]
    for problem, runs in shared:
        if runs.digest not in ("", problem.digest):
            raise InputError(
                f"{whose} has another prompt or other tests for {quote(problem.task_id)}. Use the "
                "benchmark as it was then, or run its model again on this one."
            )
    if not any(runs.done for _, runs in shared):
        raise InputError(
            f"{whose} has no finished run of these problems of {cell.column}. Run its model on "
            "them first."
        )
    if lacking := len(cell.problems) - len(shared):
        yield (
            f"{whose} lacks {lacking:,} of the {len(cell.problems):,} problems of {cell.column}. "
            "The decision is about the others."
        )
    if missing := sum(runs.planned - runs.done for _, runs in shared):
        yield (
            f"{whose} lacks {counted(missing, 'run')} on {cell.column}. Each counts as the worst "
            "case, which delays a stop: complete that sweep if you can."
        )
    if not (earlier.rules_version and all(runs.digest for _, runs in shared)):
        yield (
            f"{whose} may have been graded otherwise: it was imported, or made by evalmill 0.1. "
            "`evalmill grade` with --out makes a copy that was not."
        )
