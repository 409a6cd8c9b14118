"""The calls of a run that are no attempts, to rows and back."""

import sqlite3
from itertools import groupby
from typing import Any

from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.packing import pack
from evalmill.sweepfile.records import CallRecord, RunRecord
from evalmill.sweepfile.reply_rows import details_row, figures_row, reply_from, unpacked

_FIGURES = (
    "problem, sample, key, attempt, node, name, seconds, model, borrowed, prompt_tokens,"
    " completion_tokens, cost, finish_reason, transport_retries, stopped_by, reasoning_tokens,"
    " estimated, inline, closed"
)


def put_calls(db: sqlite3.Connection, cell: int, run: RunRecord) -> None:
    db.executemany(
        f"INSERT INTO calls VALUES ({', '.join('?' * 24)})",
        [(cell, run.problem, run.sample, at, *_row(call)) for at, call in enumerate(run.calls, 1)],
    )


def get_calls(
    db: sqlite3.Connection, cell: int, problem: str, samples: range, *, texts: bool
) -> dict[int, tuple[CallRecord, ...]]:
    """By sample."""
    long = "reasoning, prompt, reply" if texts else "NULL, '', ''"
    rows = db.execute(
        f"SELECT {_FIGURES}, {long} FROM calls WHERE cell = ? AND problem = ?"
        " AND sample >= ? AND sample < ? ORDER BY sample, position",
        (cell, problem, samples.start, samples.stop),
    )
    return {
        sample: tuple(_call(unpacked(row)) for row in group)
        for sample, group in groupby(rows, lambda row: row[1])
    }


def _row(call: CallRecord) -> tuple[object, ...]:
    return (
        *(storable(call.key), call.attempt, call.node, storable(call.name), call.seconds),
        *(call.model, call.borrowed, *figures_row(call.reply), *details_row(call.reply)),
        *(pack(storable(text)) for text in (call.prompt, call.reply.text)),
    )


def _call(row: tuple[Any, ...]) -> CallRecord:
    key, attempt, node, name, seconds, model, borrowed = row[2:9]
    reply = reply_from(row[21], row[9:14], row[14:20])
    return CallRecord(key, attempt, node, name, row[20], reply, seconds, model, bool(borrowed))
