"""The scheduler's data folder: a file for each sweep, named by its id, and their large tests."""

import logging
import re
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalmill.benchmarks.store import TestStore
from evalmill.errors import EvalmillError, InputError
from evalmill.files.lock import exclusive
from evalmill.files.writing import draft_in, whole_file
from evalmill.hashing import content_hash
from evalmill.sweepfile import SweepReader
from evalmill_scheduler.dispatch.planning import find_servers, write_plan
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.http.uploads import Uploads
from evalmill_scheduler.protocol.allowance import Allowance
from evalmill_scheduler.spec import Submission, Sweep, resolve
from evalmill_scheduler.status import CellSize, Receipt

log = logging.getLogger(__name__)


@contextmanager
def own_folder(folder: Path) -> Iterator[str]:
    """Lock the folder, and yield the name under which its scheduler claims Redis."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {folder}: {error.strerror}. Choose another --data."
        ) from None
    busy = f"Another scheduler is using {folder}. Stop it first, or choose another --data."
    with exclusive(folder / "scheduler.lock", busy=busy):
        for leftover in (*folder.glob(".*.partial*"), *folder.glob("tests/.*.partial")):
            leftover.unlink()
        # A copy of the folder has other inodes, and so is another scheduler.
        name = folder / "scheduler.id"
        if not name.exists() or not name.stat().st_size:
            name.write_text(secrets.token_hex(8))
        yield f"{name.read_text()}-{name.stat().st_ino}"


def sweep_id(name: str, *identity: object) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:32].strip("-") or "sweep"
    return f"{slug}-{content_hash(name, *identity)[:8]}"


def receipt_for(sweep: Sweep, its_id: str, *, new: bool, dry_run: bool) -> Receipt:
    sizes = {cell.label: len(cell.problems) for cell in sweep.cells}
    return Receipt(
        id=its_id,
        new=new,
        dry_run=dry_run,
        cells=[CellSize(label=k, problems=n, runs=n * sweep.samples) for k, n in sizes.items()],
        runs=sweep.runs,
        max_completion_tokens=sweep.max_completion_tokens,
        warnings=list(sweep.warnings),
    )


class DataFolder:
    """The sweep files of one scheduler: loaded at its start, and added by `submit`."""

    def __init__(self, folder: Path, scheduler: Scheduler, allowance: Allowance) -> None:
        self._folder, self._scheduler, self._allowance = folder, scheduler, allowance
        self._submitting = threading.Lock()
        self.tests, self.uploads = TestStore(folder / "tests"), Uploads(folder / "files")
        for path in sorted(folder.glob("*.db")):
            try:
                scheduler.add(path.stem, path)
            except (EvalmillError, sqlite3.DatabaseError, ValueError) as error:
                log.error("left out a sweep file: %s", error, extra={"sweep": path.stem})

    def submit(self, submission: Submission, *, dry_run: bool) -> Receipt:
        """The id comes from the request, so sending it twice makes one sweep."""
        with self._submitting:
            paths = {name: self.uploads.find(digest) for name, digest in submission.files.items()}
            sweep = resolve(submission.with_paths(paths), self.tests, log.info)
            its_id = sweep_id(sweep.name, submission.as_json())
            new = its_id not in self._scheduler.sweeps
            if new:
                self._check_environments(sweep)
                servers = find_servers(sweep, self._scheduler.endpoints)
            if new and not dry_run:
                path = self._folder / f"{its_id}.db"
                if path.exists():
                    raise EvalmillError(
                        f"The scheduler has a file {path.name} that it could not read. "
                        "Ask the operator, or give the sweep another name."
                    )
                with whole_file(path) as draft:
                    write_plan(draft, submission, sweep, servers)
                self._scheduler.add(its_id, path)
                log.info("a sweep of %d runs was submitted", sweep.runs, extra={"sweep": its_id})
            return receipt_for(sweep, its_id, new=new, dry_run=dry_run)

    def _check_environments(self, sweep: Sweep) -> None:
        for cell in sweep.cells:
            if refusal := self._allowance.refusal(cell.benchmark.environment):
                raise InputError(
                    f"The benchmark {cell.benchmark.name} has requirements. {refusal} "
                    "On your own machine, `evalmill run` needs no such leave."
                )

    @contextmanager
    def snapshot(self, its_id: str) -> Iterator[Path]:
        """A consistent copy of the sweep's file, for as long as the context lasts."""
        with draft_in(self._folder) as draft:
            with self._scheduler.lock:
                # Without the log, a long read would lock the scheduler out of the file.
                writer = self._scheduler.sweeps[its_id].writer
                writer.use_log()
                reader = SweepReader(writer.path)
            with reader:
                reader.copy_to(draft)
            yield draft
