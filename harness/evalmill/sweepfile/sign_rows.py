"""Signs to rows and back. A run that was stored without them has them worked out when read."""

import functools
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from typing import get_args

from evalmill.files.cache_folder import cache_folder
from evalmill.grading.disk import Disk
from evalmill.hashing import content_hash
from evalmill.languages.thinking import set_apart
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Cell, RunRecord
from evalmill.sweepfile.schema import format_of
from evalmill.sweepfile.signs import Name, RunSigns, Sign, signs_of

_CACHE_BYTES = 256 << 20


def get_signs(db: sqlite3.Connection, cell: Cell, file: object = None) -> Iterator[RunSigns]:
    """Of the finished runs that the cell asks for. What is worked out is cached for that `file`."""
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
    older: dict[str, list[int]] = {}
    for row in stored:
        if row[0] not in covered:
            continue
        if row[2] is None:
            older.setdefault(row[0], []).append(row[1])
        else:
            yield RunSigns._make((*row[:-1], _found(row[-1])))
    if older and file:
        key = content_hash(version("evalmill"), get_args(Name), file, cell.id, older)
        yield from _cached(key, _worked_out(db, cell, older))
    else:
        yield from _worked_out(db, cell, older)


def _worked_out(
    db: sqlite3.Connection, cell: Cell, older: Mapping[str, Sequence[int]]
) -> Iterator[RunSigns]:
    for problem, some in older.items():
        samples, lacking = range(max(some) + 1), set(some)
        for run in rows.get_runs(db, cell.id, problem, samples, texts="for signs", stale=False):
            if run.sample in lacking:
                signs = signs_of(_with_thinking_apart(run))
                yield signs._replace(found=(*signs.found, Sign("unrecorded")))


def _cached(key: str, signs: Iterable[RunSigns]) -> list[RunSigns]:
    """A report must not write to the file, which 0.1 could then no longer open."""
    with closing(Disk(cache_folder() / "signs.db", _CACHE_BYTES)) as disk:
        if known := disk.get(key):
            found = json.loads(known)
            return [RunSigns._make((*row[:-1], tuple(map(Sign._make, row[-1])))) for row in found]
        signs = list(signs)
        disk.put(key, json.dumps(signs).encode())
        return signs


@functools.lru_cache(maxsize=256)
def _found(text: str) -> tuple[Sign, ...]:
    return tuple(Sign(*each) for each in json.loads(text))


def _with_thinking_apart(run: RunRecord) -> RunRecord:
    """Format 1 kept a reply in one piece. Only one that gave no answer can end in its thinking."""
    if all(each.code for each in run.attempts):
        return run
    attempts = (a if a.code else replace(a, reply=set_apart(a.reply)) for a in run.attempts)
    return replace(run, attempts=tuple(attempts))
