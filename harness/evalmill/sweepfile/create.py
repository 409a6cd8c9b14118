"""Writing a new sweep file in one piece."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from evalmill.benchmarks.problem import Problem
from evalmill.errors import EvalmillError, InputError
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import Cell, FailedRun, RunRecord, SweepInfo
from evalmill.sweepfile.schema import create_tables


def write_sweep(
    path: Path,
    info: SweepInfo,
    cells: Sequence[Cell],
    runs: Iterable[tuple[int, RunRecord]],
    problems: Mapping[int, Iterable[Problem]] | None = None,
    *,
    failures: Mapping[int, Iterable[FailedRun]] | None = None,
) -> None:
    """Write the whole file or none of it. `runs`, `problems` and `failures` go by cell id."""
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or remove it first.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it first.")
    draft = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            create_tables(db)
            db.execute("BEGIN")
            rows.put_info(db, info)
            rows.put_cells(db, cells)
            for cell, its_problems in (problems or {}).items():
                rows.put_problems(db, cell, its_problems)
            for cell, run in runs:
                rows.put_run(db, cell, run)
            for cell, its_failures in (failures or {}).items():
                rows.put_failures(db, cell, its_failures)
            db.execute("COMMIT")
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        # A log left by a deleted file of the same name would be replayed into this one.
        for suffix in ("-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        draft.replace(path)
    except sqlite3.OperationalError as error:
        raise EvalmillError(
            f"Cannot write {path}: {error}. Check the folder's permissions and free space."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
