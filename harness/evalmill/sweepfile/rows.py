"""Records to rows and back."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Literal

from evalmill.benchmarks.problem import Problem
from evalmill.loop.result import Step
from evalmill.reply import Reasoning, Reply, Usage
from evalmill.sweepfile.encoding import Codec, storable
from evalmill.sweepfile.packing import pack, unpack
from evalmill.sweepfile.records import AttemptRecord, Cell, FailedRun, RunRecord, SweepInfo
from evalmill.sweepfile.schema import format_of
from evalmill.sweepfile.signs import signs_of
from evalmill.verdict import Grade, Issue, Verdict

EVERY_SAMPLE = 2**62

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
        [(*key, attempt.number, *_details_row(attempt.reply)) for attempt in detailed],
    )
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
        *(reply.prompt_tokens, reply.completion_tokens, reply.cost),
        *(reply.finish_reason, reply.transport_retries),
        *(pack(storable(text)) for text in texts),
        storable(verdict.reason) if verdict else "",
        _ISSUES.dump(verdict.issues) if verdict and verdict.issues else "",
    )


def _details_row(reply: Reply) -> tuple[object, ...]:
    if (thought := reply.reasoning) is None:
        return (storable(reply.stopped_by), None, None, None, None, None)
    facts = (thought.tokens, thought.estimated, thought.inline, thought.closed)
    return (storable(reply.stopped_by), *facts, pack(storable(thought.text)))


_FIGURES = (
    "problem, sample, chosen, degraded, stop_reason, number, base, plus, kind, verdict_passed,"
    " verdict_kind, verdict_score, prompt_tokens, completion_tokens, cost, seconds,"
    " reply_prompt_tokens, reply_completion_tokens, reply_cost, finish_reason, transport_retries"
)
_LATER_TABLES = ("doubts", "reply_details")
_LATER = "doubt, stopped_by, reasoning_tokens, estimated, inline, closed"
Texts = bool | Literal["for signs"]
_TEXTS: dict[Texts, str] = {
    True: "prompt, reply, code, reason, verdict_reason, verdict_issues, path",
    "for signs": "'', reply, code, reason, '', '', ''",
    False: "'', '', '', '', '', '', ''",
}


def get_runs(
    db: sqlite3.Connection, cell: int, problem: str, samples: range, *, texts: Texts, stale: bool
) -> Iterator[RunRecord]:
    """`stale` also gives the runs that wait to be graded again."""
    later = f"{_LATER}, {'reasoning' if texts else 'NULL'}"
    joins = " ".join(f"LEFT JOIN {t} USING (cell, problem, sample, number)" for t in _LATER_TABLES)
    if format_of(db) == 1:
        later, joins = ", ".join("NULL" for _ in later.split(",")), ""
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
            attempts = [_unpacked(row) for row in attempts]
        kept, path = tuple(_attempt(row[5:-1]) for row in attempts), attempts[0][-1]
        steps = _PATH.load(path) if path else ()
        yield RunRecord(problem, sample, kept, chosen, bool(degraded), stop_reason, steps)


def _unpacked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if bytes not in map(type, row):
        return row
    return tuple(unpack(value, *row[:2]) for value in row)


def _attempt(row: tuple[Any, ...]) -> AttemptRecord:
    number, base, plus, kind, passed, verdict_kind, score = row[:7]
    asked, written, reply_cost, finish_reason, retries = row[11:16]
    doubt, stopped_by, tokens, estimated, inline, closed, thinking = row[16:23]
    prompt, reply, code, reason, verdict_reason, issues = row[23:]
    thought = None
    if inline is not None:
        thought = Reasoning(thinking or "", tokens, bool(estimated), bool(inline), bool(closed))
    verdict = None
    if passed is not None:
        found = _ISSUES.load(issues) if issues else ()
        verdict = Verdict(passed, verdict_kind, verdict_reason, score, found)
    answer = Reply(
        reply, asked, written, finish_reason, reply_cost, retries, 0.0, thought, stopped_by or ""
    )
    grade = Grade(bool(base), bool(plus), kind, reason, doubt or "")
    return AttemptRecord(number, prompt, answer, code, verdict, grade, Usage(*row[7:10]), row[10])
