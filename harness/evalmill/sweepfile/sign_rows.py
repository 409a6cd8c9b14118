"""Signs to rows and back. A run that was stored without them has them worked out when read."""

import functools
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from evalmill.languages.thinking import set_apart
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Cell, RunRecord
from evalmill.sweepfile.schema import format_of
from evalmill.sweepfile.signs import RunSigns, Sign, signs_of


def get_signs(db: sqlite3.Connection, cell: Cell) -> Iterator[RunSigns]:
    """Of the finished runs that the cell asks for."""
    columns = "replies, digest, characters, after_code, found"
    join = "LEFT JOIN signs USING (cell, problem, sample)"
    if format_of(db) == 1:
        columns, join = "NULL", ""
    samples, covered = range(cell.samples or rows.EVERY_SAMPLE), set(cell.problems)
    stored = db.execute(
        f"SELECT problem, sample, {columns} FROM runs {join}"
        " WHERE cell = ? AND state = 'done' AND sample < ?",
        (cell.id, samples.stop),
    )
    older: dict[str, set[int]] = {}
    for row in stored:
        if row[0] not in covered:
            continue
        if row[2] is None:
            older.setdefault(row[0], set()).add(row[1])
        else:
            yield RunSigns._make((*row[:-1], _found(row[-1])))
    for problem, lacking in older.items():
        for run in rows.get_runs(db, cell.id, problem, samples, texts="for signs", stale=False):
            if run.sample in lacking:
                yield signs_of(_with_thinking_apart(run))


@functools.lru_cache(maxsize=256)
def _found(text: str) -> tuple[Sign, ...]:
    return tuple(Sign(*each) for each in json.loads(text))


def _with_thinking_apart(run: RunRecord) -> RunRecord:
    """Format 1 kept a reply in one piece. Only one that gave no answer can end in its thinking."""
    if all(each.code for each in run.attempts):
        return run
    attempts = (a if a.code else replace(a, reply=set_apart(a.reply)) for a in run.attempts)
    return replace(run, attempts=tuple(attempts))
