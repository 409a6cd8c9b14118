"""Records to rows and back."""

import json
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Literal

from evalmill.benchmarks.problem import Problem
from evalmill.loop.result import Step, with_all_usage
from evalmill.reply import Usage
from evalmill.sweepfile.call_rows import get_calls, put_calls
from evalmill.sweepfile.encoding import Codec, storable
from evalmill.sweepfile.packing import pack
from evalmill.sweepfile.records import AttemptRecord, Cell, FailedRun, RunRecord, SweepInfo
from evalmill.sweepfile.reply_rows import details_row, figures_row, reply_from, unpacked
from evalmill.sweepfile.schema import format_of
from evalmill.sweepfile.signs import signs_of
from evalmill.verdict import Grade, Issue, Verdict

EVERY_SAMPLE = 2**62
# The tables that hold a finished run, besides `runs`.
RESULT_TABLES = (
    *("results", "attempts", "doubts", "reply_details", "signs", "attempt_details", "steering"),
    "calls",
)
# 0.1 left a strategy's own calls out of the attempts' usage, and kept them in the path.
_REPAIR_WITH_CALLS = re.compile(r'"Repair", ?"attempt": ?\d+, ?"seconds": ?+(?!0\.0,)')

_INFO = Codec[SweepInfo](SweepInfo)
_CELL = Codec[Cell](Cell)
_PATH = Codec[tuple[Step, ...]](tuple[Step, ...])
_ISSUES = Codec[tuple[Issue, ...]](tuple[Issue, ...])


def put_meta(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def get_meta(db: sqlite3.Connection, key: str, default: str = "") -> str:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else default


def put_info(db: sqlite3.Connection, info: SweepInfo) -> None:
    put_meta(db, "info", _INFO.dump(info))


def get_info(db: sqlite3.Connection) -> SweepInfo:
    return _INFO.load(get_meta(db, "info"))


def put_cells(db: sqlite3.Connection, cells: Iterable[Cell]) -> None:
    db.execute("DELETE FROM cells")
    db.executemany(
        "INSERT INTO cells VALUES (?, ?, ?)",
        ((cell.id, position, _CELL.dump(cell)) for position, cell in enumerate(cells)),
    )


def get_cells(db: sqlite3.Connection) -> list[Cell]:
    rows = db.execute("SELECT description FROM cells ORDER BY position")
    return [_CELL.load(description) for (description,) in rows]


def put_problems(db: sqlite3.Connection, cell: int, problems: Iterable[Problem]) -> None:
    for problem in problems:
        db.execute(
            "INSERT OR REPLACE INTO cell_problems VALUES (?, ?, ?)",
            (cell, problem.task_id, problem.digest),
        )
        if not db.execute("SELECT 1 FROM problems WHERE digest = ?", (problem.digest,)).fetchone():
            body = zlib.compress(problem.to_json().encode(), 1)
            db.execute("INSERT INTO problems VALUES (?, ?)", (problem.digest, body))


def get_problem_digests(db: sqlite3.Connection, cell: int) -> dict[str, str]:
    return dict(db.execute("SELECT problem, digest FROM cell_problems WHERE cell = ?", (cell,)))


def done_by_problem(
    db: sqlite3.Connection, cell: int, samples: int
) -> list[tuple[str, int, int, int]]:
    """For each problem: runs done, and those whose first and chosen attempts pass."""
    return db.execute(
        "SELECT problem, count(*), sum(baseline_plus), sum(harness_plus) FROM runs"
        " WHERE cell = ? AND state = 'done' AND sample < ? GROUP BY problem",
        (cell, samples),
    ).fetchall()


def tokens_by_problem(db: sqlite3.Connection, cell: int, samples: int) -> dict[str, int | None]:
    """Of the finished runs, or None if a count is unknown. 0.1 left out a strategy's calls."""
    tokens = "prompt_tokens + completion_tokens"
    found = db.execute(
        f"SELECT problem, iif(count({tokens}) = count(*), sum({tokens}), NULL)"
        " FROM attempts WHERE cell = ?1 AND sample < ?2 AND (problem, sample) NOT IN"
        " (SELECT problem, sample FROM runs WHERE cell = ?1 AND state != 'done') GROUP BY problem",
        (cell, samples),
    )
    return dict(found)


def problems_in_doubt(db: sqlite3.Connection, cell: int, samples: int) -> set[str]:
    if format_of(db) == 1:
        return set()
    # Doubts are few, so the cross join starts from them.
    found = db.execute(
        "SELECT problem FROM doubts CROSS JOIN runs USING (cell, problem, sample)"
        " WHERE cell = ? AND state = 'done' AND sample < ?",
        (cell, samples),
    )
    return {problem for (problem,) in found}


def unpack_problem(body: bytes) -> Problem:
    return Problem.from_json(zlib.decompress(body))


def put_run(db: sqlite3.Connection, cell: int, run: RunRecord) -> None:
    key = (cell, run.problem, run.sample)
    plus = {attempt.number: attempt.grade.plus for attempt in run.attempts}
    db.execute(
        "INSERT OR REPLACE INTO runs (cell, problem, sample, state, baseline_plus, harness_plus)"
        " VALUES (?, ?, ?, 'done', ?, ?)",
        (*key, run.attempts[0].grade.plus, plus[run.chosen]),
    )
    db.execute(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*key, run.chosen, run.degraded, run.stop_reason, _PATH.dump(run.path)),
    )
    db.executemany(
        f"INSERT INTO attempts VALUES ({', '.join('?' * 25)})",
        [(*key, *_attempt_row(attempt)) for attempt in run.attempts],
    )
    db.executemany(
        "INSERT INTO doubts VALUES (?, ?, ?, ?, ?)",
        [(*key, a.number, storable(a.grade.doubt)) for a in run.attempts if a.grade.doubt],
    )
    detailed = (a for a in run.attempts if a.reply.reasoning or a.reply.stopped_by)
    db.executemany(
        f"INSERT INTO reply_details VALUES ({', '.join('?' * 10)})",
        [(*key, attempt.number, *details_row(attempt.reply)) for attempt in detailed],
    )
    details = ((a.number, a.candidate, a.standing, a.model, a.borrowed) for a in run.attempts)
    db.executemany(
        "INSERT INTO attempt_details VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(*key, *row) for row in details if row[1:] != (1, None, "", False)],
    )
    if run.steered:
        db.execute("INSERT INTO steering VALUES (?, ?, ?, ?)", (*key, " ".join(run.steered)))
    put_calls(db, cell, run)
    signs = signs_of(run)
    db.execute(
        "INSERT INTO signs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (cell, *signs[:-1], json.dumps(signs.found)),
    )


def put_failures(db: sqlite3.Connection, cell: int, failures: Iterable[FailedRun]) -> None:
    db.executemany(
        "INSERT INTO runs (cell, problem, sample, state, cause, detail)"
        " VALUES (?, ?, ?, 'failed', ?, ?)",
        ((cell, each.problem, each.sample, each.cause, each.detail) for each in failures),
    )


def _attempt_row(attempt: AttemptRecord) -> tuple[object, ...]:
    grade, verdict, usage, reply = attempt.grade, attempt.verdict, attempt.usage, attempt.reply
    texts = (attempt.prompt, reply.text, attempt.code, grade.reason)
    return (
        *(attempt.number, grade.base, grade.plus, grade.kind),
        *((verdict.passed, verdict.kind, verdict.score) if verdict else (None, None, None)),
        *(usage.prompt_tokens, usage.completion_tokens, usage.cost, attempt.seconds),
        *figures_row(reply),
        *(pack(storable(text)) for text in texts),
        storable(verdict.reason) if verdict else "",
        _ISSUES.dump(verdict.issues) if verdict and verdict.issues else "",
    )


_FIGURES = (
    "problem, sample, chosen, degraded, stop_reason, number, base, plus, kind, verdict_passed,"
    " verdict_kind, verdict_score, prompt_tokens, completion_tokens, cost, seconds,"
    " reply_prompt_tokens, reply_completion_tokens, reply_cost, finish_reason, transport_retries"
)
_LATER_JOINS = (
    " ".join(
        f"LEFT JOIN {table} USING (cell, problem, sample, number)"
        for table in ("doubts", "reply_details", "attempt_details")
    )
    + " LEFT JOIN steering USING (cell, problem, sample)"
)
_LATER = (
    "candidate, standing, model, borrowed, uses, doubt,"
    " stopped_by, reasoning_tokens, estimated, inline, closed"
)
_PATH_OF_A_REPAIR = """iif(instr(path, '"Repair"'), path, '')"""
Texts = bool | Literal["for signs"]
_TEXTS: dict[Texts, str] = {
    True: "prompt, reply, code, reason, verdict_reason, verdict_issues, path",
    "for signs": f"'', reply, code, reason, '', '', {_PATH_OF_A_REPAIR}",
    False: f"'', '', '', '', '', '', {_PATH_OF_A_REPAIR}",
}


def get_runs(
    db: sqlite3.Connection, cell: int, problem: str, samples: range, *, texts: Texts, stale: bool
) -> Iterator[RunRecord]:
    """`stale` also gives the runs that wait to be graded again."""
    later = f"{_LATER}, {'reasoning' if texts else 'NULL'}"
    if format_of(db) == 1:
        later, joins, calls = ", ".join("NULL" for _ in later.split(",")), "", {}
    else:
        joins, calls = _LATER_JOINS, get_calls(db, cell, problem, samples, texts=texts is True)
    rows = db.execute(
        f"SELECT {_FIGURES}, {later}, {_TEXTS[texts]}"
        " FROM attempts JOIN results USING (cell, problem, sample)"
        f" JOIN runs USING (cell, problem, sample) {joins} WHERE (? OR state = 'done')"
        " AND cell = ? AND problem = ? AND sample >= ? AND sample < ? ORDER BY sample, number",
        (stale, cell, problem, samples.start, samples.stop),
    )
    for (_, sample, chosen, degraded, stop_reason), group in groupby(rows, lambda row: row[:5]):
        attempts = list(group)
        if texts:
            attempts = [unpacked(row) for row in attempts]
        kept, path = tuple(_attempt(row[5:-1]) for row in attempts), attempts[0][-1]
        if _REPAIR_WITH_CALLS.search(path):
            kept = with_all_usage(kept, _PATH.load(path))
        steps = _PATH.load(path) if path and texts else ()
        ending, uses = (chosen, bool(degraded), stop_reason), (attempts[0][25] or "").split()
        yield RunRecord(problem, sample, kept, *ending, steps, calls.get(sample, ()), tuple(uses))


def _attempt(row: tuple[Any, ...]) -> AttemptRecord:
    number, base, plus, kind, passed, verdict_kind, score = row[:7]
    candidate, standing, model, borrowed, _, doubt = row[16:22]
    prompt, reply, code, reason, verdict_reason, issues = row[28:]
    verdict = None
    if passed is not None:
        found = _ISSUES.load(issues) if issues else ()
        verdict = Verdict(passed, verdict_kind, verdict_reason, score, found)
    answer = reply_from(reply, row[11:16], row[22:28])
    grade = Grade(bool(base), bool(plus), kind, reason, doubt or "")
    usage = Usage(*row[7:10])
    whose = (candidate or 1, standing, model or "")
    return AttemptRecord(
        number, prompt, answer, code, verdict, grade, usage, row[10], *whose, bool(borrowed)
    )
