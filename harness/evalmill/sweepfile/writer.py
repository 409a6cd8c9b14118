"""Writing to a running sweep's file. Each change of a run's state is one conditional write."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalmill.hashing import content_hash
from evalmill.loop.journal import Entry
from evalmill.loop.keys import ONCE, STEERED
from evalmill.sweepfile import rows
from evalmill.sweepfile.connection import WriterConnection
from evalmill.sweepfile.encoding import Codec, storable
from evalmill.sweepfile.packing import pack, unpack
from evalmill.sweepfile.records import RunId, RunRecord, SweepSetup

_SETUP = Codec[SweepSetup](SweepSetup)
_RECORD = Codec[RunRecord](RunRecord)
_RUN = "cell = ? AND problem = ? AND sample = ?"
_HELD = f"{_RUN} AND state = 'dispatched' AND token = ?"
# Spelled so that SQLite uses the index of unfinished runs.
_IN_STATE = "state != 'done' AND state = ?"


def _outcome(run: RunRecord) -> RunRecord:
    """Without how long it took, which differs whenever a check is run again."""
    attempts = tuple(replace(attempt, seconds=0.0) for attempt in run.attempts)
    return replace(run, attempts=attempts, path=tuple(replace(s, seconds=0.0) for s in run.path))


class SweepWriter(WriterConnection):
    """A sweep file's only writer, by the caller's lock."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._token = 0

    def setup(self) -> SweepSetup | None:
        text = rows.get_meta(self.db, "plan")
        return _SETUP.load(text) if text else None

    def put_setup(self, setup: SweepSetup) -> None:
        rows.put_meta(self.db, "plan", _SETUP.dump(setup))

    def dispatch(self, run: RunId) -> tuple[int, int] | None:
        """Issue a fencing token, if the run is waiting. Returns it, and the workers it has lost."""
        last = self._token or int(rows.get_meta(self.db, "token", "0"))
        # From the clock, so that a file restored from a backup issues no token twice.
        self._token = max(last + 1, time.time_ns() // 1000)
        row = self.db.execute(
            "INSERT INTO runs (cell, problem, sample, state, token)"
            " VALUES (?, ?, ?, 'dispatched', ?) ON CONFLICT (cell, problem, sample) DO UPDATE"
            " SET state = 'dispatched', token = excluded.token WHERE state = 'waiting'",
            (*run, self._token),
        )
        return (self._token, self.losses(run)) if row.rowcount else None

    def save_token(self) -> None:
        if self._token:
            rows.put_meta(self.db, "token", str(self._token))

    def losses(self, run: RunId) -> int:
        row = self.db.execute(f"SELECT losses FROM runs WHERE {_RUN}", run).fetchone()
        return int(row[0]) if row else 0

    def checkpoint(self, run: RunId, token: int, entry: Entry) -> bool:
        # `reopen` finds verdicts by their text.
        text = entry.to_json() if entry.verdict is not None else pack(entry.to_json())
        written = self.db.execute(
            "INSERT OR IGNORE INTO checkpoints"
            f" SELECT cell, problem, sample, ?, ? FROM runs WHERE {_HELD}",
            (storable(entry.key), text, *run, token),
        )
        return bool(written.rowcount)

    def finish(
        self, run: RunId, token: int, record: RunRecord, before: RunRecord | None = None
    ) -> bool:
        """`before` is the result that a reopened run has had until now."""
        if not self.db.execute(f"DELETE FROM runs WHERE {_HELD}", (*run, token)).rowcount:
            return False
        if before is not None:
            if _outcome(before) != _outcome(record):
                text = _RECORD.dump(before)
                row = (*run, content_hash(text), pack(text))
                self.db.execute("INSERT OR IGNORE INTO superseded VALUES (?, ?, ?, ?, ?)", row)
            for table in rows.RESULT_TABLES:
                self.db.execute(f"DELETE FROM {table} WHERE {_RUN}", run)
        rows.put_run(self.db, run.cell, record)
        # A key starts with its attempt's number. Replies that a flipped verdict cut off stay.
        self.db.execute(
            f"DELETE FROM checkpoints WHERE {_RUN} AND CAST(key AS INTEGER) <= ?",
            (*run, len(record.attempts)),
        )
        return True

    def reopen(self, cells: Iterable[int]) -> None:
        """Have their runs go again from their replies, without the verdicts that those got."""
        for cell in cells:
            for change in (
                "UPDATE runs SET state = 'waiting' WHERE cell = ? AND state = 'done'",
                "DELETE FROM checkpoints WHERE cell = ? AND typeof(entry) = 'text'"
                """ AND instr(entry, ',"verdict":{')""",
            ):
                self.db.execute(change, (cell,))

    def result(self, run: RunId) -> RunRecord | None:
        samples = range(run.sample, run.sample + 1)
        return next(rows.get_runs(self.db, *run[:2], samples, texts=True, stale=True), None)

    def longest_result(self, run: RunId) -> RunRecord | None:
        """A reopened run's result, with any later attempts that an earlier result had."""
        if (latest := self.result(run)) is None:
            return None
        if latest.attempts[-1].candidate > 1:
            return latest
        longest = max((latest, *self.superseded(run)), key=lambda result: len(result.attempts))
        attempts = latest.attempts + longest.attempts[len(latest.attempts) :]
        path = latest.path + longest.path[len(latest.path) :]
        calls = {call.key: call for call in longest.calls + latest.calls}
        return replace(longest, attempts=attempts, path=path, calls=tuple(calls.values()))

    def superseded(self, run: RunId) -> list[RunRecord]:
        older = self.db.execute(f"SELECT run FROM superseded WHERE {_RUN}", run)
        return [_RECORD.load(unpack(text, *run[1:])) for (text,) in older]

    def fail(self, run: RunId, token: int, cause: str, detail: str) -> bool:
        written = self.db.execute(
            f"UPDATE runs SET state = 'failed', cause = ?, detail = ? WHERE {_HELD}",
            (cause, storable(detail), *run, token),
        )
        return bool(written.rowcount)

    def release(self, run: RunId, token: int, *, lost: bool = False) -> bool:
        written = self.db.execute(
            f"UPDATE runs SET state = 'waiting', losses = losses + ? WHERE {_HELD}",
            (lost, *run, token),
        )
        return bool(written.rowcount)

    def release_all(self) -> None:
        self.db.execute(f"UPDATE runs SET state = 'waiting' WHERE {_IN_STATE}", ("dispatched",))

    def retry(self, cell: int, problems: Iterable[str]) -> None:
        self.db.executemany(
            "UPDATE runs SET state = 'waiting', cause = NULL, detail = NULL"
            " WHERE cell = ? AND problem = ? AND state = 'failed'",
            ((cell, problem) for problem in problems),
        )

    def dispatched(self) -> list[tuple[RunId, int, int]]:
        found = self.db.execute(
            f"SELECT cell, problem, sample, token, losses FROM runs WHERE {_IN_STATE}",
            ("dispatched",),
        )
        return [(RunId(*row[:3]), row[3], row[4]) for row in found]

    def taken_samples(self, cell: int, problem: str) -> set[int]:
        found = self.db.execute(
            "SELECT sample FROM runs WHERE cell = ? AND problem = ? AND state != 'waiting'",
            (cell, problem),
        )
        return {sample for (sample,) in found}

    def reopened_samples(self, cell: int, problem: str) -> list[int]:
        query = "SELECT sample FROM runs WHERE cell = ? AND problem = ? AND state = 'waiting'"
        found = self.db.execute(f"{query} AND baseline_plus IS NOT NULL", (cell, problem))
        return [sample for (sample,) in found]

    def reopened_by_problem(self, cell: int, samples: int) -> list[tuple[str, int]]:
        """The runs that had finished, and are yet to be graded again."""
        return self.db.execute(
            "SELECT problem, count(*) FROM runs WHERE cell = ? AND sample < ?"
            " AND state IN ('waiting', 'dispatched') AND baseline_plus IS NOT NULL"
            " GROUP BY problem",
            (cell, samples),
        ).fetchall()

    def entries(self, run: RunId) -> list[Entry]:
        found = self.db.execute(f"SELECT entry FROM checkpoints WHERE {_RUN}", run)
        return [Entry.from_json(unpack(entry, *run[1:])) for (entry,) in found]

    def finished(self, cells: Sequence[int], problem: str, sample: int) -> list[RunId]:
        """The runs of the sample that have a result, in the order of these cells."""
        return self._of_sample("results", "", cells, problem, sample)

    def checkpointed(
        self, cells: Sequence[int], problem: str, sample: int, key: str = ""
    ) -> list[RunId]:
        """Those that have the entry, or with no `key` any entry."""
        more, values = ("AND key = ?", [key]) if key else ("", [])
        return self._of_sample("checkpoints", more, cells, problem, sample, *values)

    def _of_sample(
        self, table: str, more: str, cells: Sequence[int], problem: str, sample: int, *values: str
    ) -> list[RunId]:
        among = f"cell IN ({', '.join('?' * len(cells))}) AND problem = ? AND sample = ?"
        query = f"SELECT DISTINCT cell FROM {table} WHERE {among} {more}"
        found = {cell for (cell,) in self.db.execute(query, (*cells, problem, sample, *values))}
        return [RunId(cell, problem, sample) for cell in cells if cell in found]

    def is_prepared(self, cells: Sequence[int], problem: str) -> bool:
        """Whether one of their runs has got past the calls that are made once for the problem."""
        among = f"cell IN ({', '.join('?' * len(cells))}) AND problem = ?"
        query = (
            f"SELECT 1 FROM results WHERE {among} UNION ALL SELECT 1 FROM checkpoints WHERE {among}"
            f" AND key NOT LIKE '{ONCE}%' AND key NOT LIKE '{STEERED}%' LIMIT 1"
        )
        return self.db.execute(query, (*cells, problem) * 2).fetchone() is not None

    def holders(self, cells: Sequence[int], problem: str, prefix: str) -> list[RunId]:
        """For each key that starts so, a run of the problem that has that call."""
        among = "cell = ?1 AND problem = ?2 AND substr(key, 1, length(?3)) = ?3"
        query = " UNION ALL ".join(
            f"SELECT key, sample FROM {table} WHERE {among}" for table in ("calls", "checkpoints")
        )
        found: dict[str, RunId] = {}
        for cell in cells:
            for key, sample in self.db.execute(f"{query} LIMIT 1", (cell, problem, prefix)):
                found.setdefault(key, RunId(cell, problem, sample))
        return list(found.values())

    def problem_digests(self, cell: int) -> dict[str, str]:
        return rows.get_problem_digests(self.db, cell)

    def problem_digest(self, run: RunId) -> str:
        found = self.db.execute(
            "SELECT digest FROM cell_problems WHERE cell = ? AND problem = ?", run[:2]
        )
        return str(found.fetchone()[0])

    def problem_body(self, digest: str) -> bytes:
        found = self.db.execute("SELECT body FROM problems WHERE digest = ?", (digest,))
        return bytes(found.fetchone()[0])

    def totals(self) -> dict[tuple[int, str], float]:
        found = self.db.execute("SELECT cell, name, value FROM totals")
        return {(cell, name): value for cell, name, value in found}

    def add_totals(self, amounts: Mapping[tuple[int, str], float]) -> None:
        self.db.executemany(
            "INSERT INTO totals VALUES (?, ?, ?)"
            " ON CONFLICT (cell, name) DO UPDATE SET value = value + excluded.value",
            ((*key, amount) for key, amount in amounts.items()),
        )

    def done_by_problem(self, cell: int, samples: int) -> list[tuple[str, int, int, int]]:
        return rows.done_by_problem(self.db, cell, samples)

    def problems_in_doubt(self, cell: int, samples: int) -> set[str]:
        return rows.problems_in_doubt(self.db, cell, samples)

    def failed_by_problem(self, samples: int) -> list[tuple[int, str, str, int, str]]:
        """For each cell, problem and cause: how many runs failed, and one's detail."""
        return self.db.execute(
            f"SELECT cell, problem, cause, count(*), min(detail) FROM runs WHERE {_IN_STATE}"
            " AND sample < ? GROUP BY cell, problem, cause",
            ("failed", samples),
        ).fetchall()

    def finished_problems(self) -> set[tuple[int, str]]:
        return set(self.db.execute("SELECT DISTINCT cell, problem FROM results"))

    def has_replies(self) -> bool:
        query = "SELECT 1 FROM results UNION ALL SELECT 1 FROM checkpoints LIMIT 1"
        return self.db.execute(query).fetchone() is not None

    def discard_unfinished(self, cell: int, problems: Iterable[str]) -> None:
        """Forget problems that have no finished run, because their settings have changed."""
        places = [(cell, problem) for problem in problems]
        for table in ("checkpoints", "runs", "cell_problems"):
            self.db.executemany(f"DELETE FROM {table} WHERE cell = ? AND problem = ?", places)
