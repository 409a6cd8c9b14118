"""How the cells that a sweep asks for stand to those that its file has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evalmill.analysis.labels import column_of, row_of
from evalmill.errors import InputError
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Cell, Server, SweepInfo
from evalmill.sweepfile.writer import SweepWriter
from evalmill.wording import quote
from evalmill_scheduler.dispatch.sameness import (
    checkpoint_of,
    identity,
    other_settings_error,
    settings_of,
)
from evalmill_scheduler.dispatch.stopping import get_rule
from evalmill_scheduler.spec import Sweep

# What is left to do in a cell: nothing, only runs that have failed, or runs that never ended.
Left = Literal["nothing", "failed", "runs"]


@dataclass(frozen=True)
class StoredCell:
    """`position` is that of the same cell in the sweep, where `asked` is left to do."""

    cell: Cell
    servers: dict[str, Server]
    has_results: bool
    left: Left
    position: int | None = None
    asked: Left = "nothing"

    @property
    def is_carried(self) -> bool:
        """The sweep does not ask for it, and it stays in the file as it is."""
        return self.position is None and self.has_results


def stored_cells(writer: SweepWriter) -> list[StoredCell]:
    if (setup := writer.setup()) is None:
        return []
    begun = {cell for cell, _ in writer.finished_problems()}
    return [
        StoredCell(cell, setup.servers[cell.id], cell.id in begun, _left(writer, cell))
        for cell in rows.get_cells(writer.db)
    ]


def match_cells(
    writer: SweepWriter, sweep: Sweep, wanted: Sequence[Cell], *, grows: bool
) -> list[StoredCell]:
    """Refuses to drop results. A file that `grows` keeps other benchmarks and checkpoints."""
    info, settings = rows.get_info(writer.db), [settings_of(sweep, cell) for cell in wanted]
    positions = {identity(each): position for position, each in enumerate(settings)}
    stored = []
    for old in stored_cells(writer):
        if (position := positions.get(identity(settings_of(info, old.cell)))) is not None:
            now = replace(old.cell, problems=wanted[position].problems, samples=sweep.samples)
            if grows and old.has_results and _is_namesake(old.cell, wanted[position]):
                raise InputError(
                    f"{writer.path} has finished runs of another benchmark called "
                    f"{quote(old.cell.benchmark)}. Rename this one's file, or choose another --out."
                )
            same = now == old.cell and (not now.stops or get_rule(writer) == sweep.stop)
            asked = old.left if same else _left(writer, replace(now, stops=()))
            old = replace(old, position=position, asked=asked)
        stored.append(old)
    known = {old.position for old in stored}
    new = {_place(cell) for at, cell in enumerate(wanted) if at not in known}
    for old in (each for each in stored if each.is_carried):
        if not grows or _place(old.cell) in new:
            raise other_settings_error(writer.path, old.cell, settings_of(info, old.cell), settings)
        _check_carried(writer, old, info, sweep)
    return stored


def with_carried(
    cells: Sequence[Cell], stored: Sequence[StoredCell], info: SweepInfo, sweep: Sweep
) -> list[Cell]:
    """The oldest first, and labelled as a grid is: by what varies."""
    if not (carried := [old.cell for old in stored if old.is_carried]):
        return list(cells)
    every = list(cells)
    for old in carried:
        same = (c.row for c in cells if (c.model, c.harness) == (old.model, old.harness))
        row, grading = next(same, _row_among(old, carried)), old.grading or info.grading
        own = None if grading == sweep.grading else grading
        every.append(replace(old, row=row, column=column_of(old), grading=own))
    _check_rows(every)
    many_rows, many_columns = len({c.row for c in every}) > 1, len({c.column for c in every}) > 1
    labelled = [
        replace(c, label=" ".join([c.column] * many_columns + [c.row] * many_rows)) for c in every
    ]
    return sorted(labelled, key=lambda cell: cell.id)


def _row_among(old: Cell, cells: Sequence[Cell]) -> str:
    """0.1 called the cells of a single model by their harnesses alone."""
    name, row = checkpoint_of(old.model)[0], row_of(old)
    one_model = all(checkpoint_of(cell.model)[0] == name for cell in cells)
    by_harness = not old.row and one_model and any(c.harness != old.harness for c in cells)
    return f"{name} {row}" if by_harness and not row.startswith(f"{name} ") else row


def _is_namesake(old: Cell, new: Cell) -> bool:
    return old.benchmark_digest != new.benchmark_digest and not {*old.problems} & {*new.problems}


def _place(cell: Cell) -> tuple[object, ...]:
    return column_of(cell), checkpoint_of(cell.model)


def _left(writer: SweepWriter, cell: Cell) -> Left:
    samples, problems = cell.samples or 0, set(cell.problems)
    # A run that is only to be graded again has its replies, so it needs no server.
    reopened = writer.reopened_by_problem(cell.id, samples)
    done = [*reopened, *(each[:2] for each in writer.done_by_problem(cell.id, samples))]
    lacking = samples * len(problems) - sum(runs for name, runs in done if name in problems)
    if not lacking:
        return "nothing"
    failures = writer.failed_by_problem(samples)
    failed = sum(runs for its, name, _, runs, _ in failures if its == cell.id and name in problems)
    if cell.stops:
        return "failed" if failed else "nothing"
    return "failed" if failed == lacking else "runs"


def _check_carried(writer: SweepWriter, old: StoredCell, info: SweepInfo, sweep: Sweep) -> None:
    has = f"{writer.path} has the cell {quote(old.cell.label)}"
    for key, was, now in (
        ("samples", old.cell.samples, sweep.samples),
        ("seed", info.seed, sweep.seed),
    ):
        if was != now:
            raise InputError(
                f"{has} with {key} = {was}, and a file's cells share that. Give --{key} {was}, or "
                "choose another --out."
            )
    if old.cell.stops:
        raise InputError(
            f"{has}, which [stop] ended early and which this command does not ask for. Choose "
            "another --out: `evalmill report` takes several files."
        )
    if old.left == "runs":
        raise InputError(
            f"{has}, which is not finished and which this command does not ask for. Finish it "
            "with its own command or `evalmill rerun`, or choose another --out."
        )


def _check_rows(cells: Sequence[Cell]) -> None:
    places = Counter((cell.row, cell.column) for cell in cells)
    weights = Counter(row for row, _ in {(cell.row, checkpoint_of(cell.model)) for cell in cells})
    for cell in cells:
        if places[cell.row, cell.column] > 1 or weights[cell.row] > 1:
            raise InputError(
                f"The file has another model or checkpoint called {quote(cell.row)}. Give this "
                "one its own --label, or choose another --out."
            )
