"""Connections that get along with each other, and with a folder that has no room.

In WAL mode readers and the writer do not block each other, but a change into it waits for every
reader to leave. So a file stays in that mode from its first write on, also at rest.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from evalmill.errors import InputError
from evalmill.sweepfile.faults import SweepDiskFull, code_of, naming
from evalmill.sweepfile.schema import connect, migrate

_BRIEF_SECONDS = 0.2
# The log would otherwise keep the size of the largest rush of replies.
_LOG_BYTES = 4 << 20


def connect_to_read(path: Path) -> tuple[sqlite3.Connection, bool]:
    """Also says whether it holds no lock, so that a writer could change the file under it."""
    real = Path(os.path.realpath(path))
    # Only a connection that may write removes the log's files when it is the last to close.
    if os.access(real, os.W_OK) and os.access(real.parent, os.W_OK):
        return _connect_anyhow(path)
    # In another's folder those files could not be made, or would lock their owner out.
    unlocked = not any(os.path.lexists(f"{real}-{log}") for log in ("wal", "journal"))
    return connect(path, write=False, immutable=unlocked), unlocked


def _connect_anyhow(path: Path, patience: float = 5.0) -> tuple[sqlite3.Connection, bool]:
    """With no room for the log's index, a file whose log is empty can still be read."""
    try:
        return connect(path, write=True, patience=patience), False
    except SweepDiskFull:
        logs = (Path(f"{path.resolve()}-{log}") for log in ("wal", "journal"))
        if any(log.exists() and log.stat().st_size for log in logs):
            raise
        return connect(path, write=False, immutable=True), True


class WriterConnection:
    """Opens the file when it is used. `patience` is for other programs' locks."""

    def __init__(self, path: Path) -> None:
        self.path, self.patience = path, 5.0
        self._connection: sqlite3.Connection | None = None
        self._writing = self._only_reads = False

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection, self._only_reads = _connect_anyhow(self.path, self.patience)
        return self._connection

    def use_log(self) -> None:
        """Before a long read, so that it cannot block this writer. A reader may prevent it."""
        with suppress(sqlite3.OperationalError):
            self._start_log(_BRIEF_SECONDS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with naming(self.path):
            db = self._begin()
            try:
                migrate(db)
                yield
                db.execute("COMMIT")
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    def rest(self) -> None:
        """Fold the log into the file and close it. The next use opens it again."""
        db, self._connection, self._writing = self._connection, None, False
        if db is not None:
            # What an open reader must not see stays in the log, which the last to close folds in.
            with closing(db), suppress(sqlite3.DatabaseError):
                db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _begin(self) -> sqlite3.Connection:
        try:
            self._start_log(self.patience)
            self.db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"Cannot write {self.path}: another program has locked it. Nothing was changed. "
                "Let that program finish, or close it, and try again."
            ) from error
        return self.db

    def _start_log(self, patience: float) -> None:
        if self._only_reads or self._connection is None:
            self.rest()
            self._connection = connect(self.path, write=True, patience=patience)
            self._only_reads = False
        self.db.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
        if not self._writing:
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
            # Workers forget what we acknowledge, so it must survive a power cut too.
            self.db.execute("PRAGMA synchronous = FULL")
            self._writing = True
