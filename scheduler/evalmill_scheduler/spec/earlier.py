"""The client's side of [stop]: an earlier sweep file, as counts that can travel in a request."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evalmill.analysis.labels import column_of, row_of
from evalmill.analysis.leaderboard import CellScores
from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import Cell, cell_key
from evalmill.wording import quote
from evalmill_scheduler.spec.tables import Tables

_MOST_LISTED = 20
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Runs(_Sent):
    """A problem's runs in one cell. `digest` is the problem's, or empty if it was imported."""

    solved: _Count
    done: _Count
    planned: _Count
    set_aside: bool = False
    digest: str = ""

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        if not self.solved <= self.done <= self.planned or not self.planned:
            raise ValueError("must have planned runs, no more done, and no more solved")
        return self


class EarlierCell(_Sent):
    """`rules_version` is empty where the file does not record it."""

    file: str
    row: str
    column: str
    benchmark: str
    benchmark_digest: str
    key: str
    rules: str
    rules_version: str
    problems: dict[str, Runs]


def read_earlier(tables: Tables, folder: Path) -> list[EarlierCell]:
    """The cells that FILE or FILE:LABEL names, or none if it is meant as a label of the sweep."""
    against = tables.top.stop.against if tables.top.stop else None
    labels = {each.label for each in tables.models} | {n for h in tables.harnesses for n in h.names}
    if not against or against in labels or "\0" in against:
        return []
    name = against
    # Both a path and a label may hold colons, so the longest part that is a file wins.
    while not os.path.isfile(path := folder / os.path.expanduser(name)):  # noqa: PTH111, PTH113
        if ":" in name:
            name = name.rpartition(":")[0]
        elif name.lower().endswith(".db"):
            raise InputError(
                f"against in [stop] names {path}, which does not exist. Check the path: in a "
                "sweep TOML it starts from that file's folder."
            )
        else:
            return []
    with SweepReader(path) as reader:
        cells = reader.cells()
        rows = list(dict.fromkeys(map(row_of, cells)))
        if not (wanted := against[len(name) + 1 :]) and len(rows) != 1:
            raise InputError(
                f"against in [stop] names {path}, which has several models. Write "
                f"{quote(name + ':LABEL')}, with one of {_listed(rows)}."
            )
        row = choose_row(rows, wanted, str(path)) if wanted else rows[0]
        return [_counted(reader, cell) for cell in cells if row_of(cell) == row]


def choose_row(rows: Sequence[str], wanted: str, where: str) -> str:
    """By its label, or by words that only its label has."""
    if wanted in rows:
        return wanted
    words = set(wanted.split())
    if len(found := [row for row in rows if words <= set(row.split())]) == 1:
        return found[0]
    fault = "several labels that match" if found else "no such label"
    raise InputError(
        f"against in [stop] names {quote(wanted)}, and {where} has {fault}. "
        f"Give one of {_listed(found or rows)}."
    )


def _listed(rows: Sequence[str]) -> str:
    more = len(rows) - _MOST_LISTED
    return ", ".join(map(quote, rows[:_MOST_LISTED])) + (f" or {more:,} more" if more > 0 else "")


def _counted(reader: SweepReader, cell: Cell) -> EarlierCell:
    scores, digests = CellScores.read("", reader, cell), reader.problem_digests(cell)
    problems = {}
    for problem, planned in scores.planned.items():
        solved, done = scores.solved.get(problem, (0, 0))
        problems[problem] = Runs(
            solved=solved,
            done=done,
            planned=planned,
            set_aside=problem in scores.set_aside,
            digest=digests.get(problem, ""),
        )
    return EarlierCell(
        file=storable(reader.path.name),
        row=row_of(cell),
        column=column_of(cell),
        benchmark=cell.benchmark,
        benchmark_digest=cell.benchmark_digest,
        key=cell_key(reader.info, cell),
        rules=scores.rules,
        rules_version=reader.info.versions.get("rules", ""),
        problems=problems,
    )
