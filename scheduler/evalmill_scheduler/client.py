"""A typed client for the scheduler's API."""

import json
import os
import threading
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError
from yarl import URL

from evalmill.benchmarks.reading import MAX_BYTES as MAX_FILE_BYTES
from evalmill.errors import EvalmillError, InputError
from evalmill.files.fetching import fetch
from evalmill.files.text import size_text
from evalmill.files.writing import whole_file
from evalmill.plugins.registry import installed_digests
from evalmill.settings import SweepBudget
from evalmill_scheduler.spec import Submission, read_submission
from evalmill_scheduler.spec.file_digests import sha256_of
from evalmill_scheduler.status import (
    Receipt,
    Reload,
    Rerun,
    SweepStatus,
    SweepSummary,
    WorkerStatus,
)

__all__ = ["Client", "SchedulerUnreachable"]

T = TypeVar("T")

DEFAULT_URL = "http://localhost:8642"
# The scheduler may first have to download and read a benchmark of several gigabytes.
_SUBMISSION_SECONDS, _QUIET_SECONDS = 3600, 15
_STILL_READING = "Waiting for the scheduler. A large benchmark takes minutes, the first time."


def default_url() -> str:
    return os.environ.get("EVALMILL_URL") or DEFAULT_URL


class SchedulerUnreachable(EvalmillError):
    """A call that got no answer. Every call is safe to make again."""


class Client:
    """A scheduler's API as methods. `url` and `token` default to EVALMILL_URL and EVALMILL_TOKEN.

    A wrong request raises `InputError`, and any other refusal `EvalmillError`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url = url or default_url()
        token = (token or os.environ.get("EVALMILL_TOKEN") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token has characters that no token has. Copy it again.")
        try:
            address = URL(url)
        except ValueError:
            address = URL()
        if address.scheme not in ("http", "https") or not address.host or "@" in address.authority:
            raise InputError(f"The scheduler's URL must look like {DEFAULT_URL}.")
        self.url = str(address.with_query(None).with_fragment(None)).rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It keeps no connection between calls, so there is nothing to release."""

    def submit(
        self,
        sweep: Path | str,
        *,
        dry_run: bool = False,
        new: bool = False,
        priority: int | None = None,
    ) -> Receipt:
        """Send a sweep TOML, with the files that it names. `new`: even if it was sent before."""
        submission = read_submission(Path(sweep))
        return self._submit(submission, dry_run, lambda message: None, new, priority)

    def _submit(
        self,
        submission: Submission,
        dry_run: bool,
        notify: Callable[[str], None],
        new: bool,
        priority: int | None = None,
    ) -> Receipt:
        files = {name: self._send_file(path, notify) for name, path in submission.paths.items()}
        sent = {"files": files, "plugins": installed_digests()}
        body = submission.model_copy(update=sent).as_json()
        route = f"sweeps?dry_run={json.dumps(dry_run)}" + (
            f"&new={uuid.uuid4().hex}" if new else ""
        )
        route += "" if priority is None else f"&priority={priority:d}"
        reassurance = threading.Timer(_QUIET_SECONDS, notify, [_STILL_READING])
        reassurance.start()
        try:
            return self._call(Receipt, route, body, silence=_SUBMISSION_SECONDS)
        finally:
            reassurance.cancel()

    def _send_file(self, path: Path, notify: Callable[[str], None]) -> str:
        """Returns its SHA-256. The scheduler may have it from an earlier sweep."""
        try:
            if (size := path.stat().st_size) > MAX_FILE_BYTES:
                raise InputError(f"{path} is larger than {size_text(MAX_FILE_BYTES)}. Split it.")
            if not self._call(bool, f"files/{(digest := sha256_of(path))}"):
                notify(f"Sending {path} ({size_text(size)}) to the scheduler.")
                with path.open("rb") as file:
                    self._request(f"files/{digest}", upload=file)
        except OSError as error:
            raise InputError(f"Cannot read the benchmark file {path}: {error.strerror}.") from None
        return digest

    def sweeps(self) -> list[SweepSummary]:
        return self._call(list[SweepSummary], "sweeps")

    def workers(self) -> list[WorkerStatus]:
        return self._call(list[WorkerStatus], "workers")

    def status(self, sweep_id: str) -> SweepStatus:
        return self._call(SweepStatus, _path(sweep_id))

    def pause(self, sweep_id: str) -> SweepStatus:
        return self._call(SweepStatus, f"{_path(sweep_id)}/pause", {})

    def resume(self, sweep_id: str, budget: SweepBudget | None = None) -> SweepStatus:
        """Each limit that is set in `budget` replaces the sweep's own, and None removes it."""
        limits = budget.model_dump(exclude_unset=True) if budget else None
        return self._call(SweepStatus, f"{_path(sweep_id)}/resume", {"budget": limits})

    def cancel(self, sweep_id: str) -> SweepStatus:
        return self._call(SweepStatus, f"{_path(sweep_id)}/cancel", {})

    def set_priority(self, sweep_id: str, priority: int) -> SweepStatus:
        return self._call(SweepStatus, f"{_path(sweep_id)}/priority", {"priority": priority})

    def delete(self, sweep_id: str, *, force: bool = False) -> SweepSummary:
        """Remove the sweep and its file, and return how it stood. A running one needs `force`."""
        return self._call(SweepSummary, f"{_path(sweep_id)}/delete", {"force": force})

    def reload(self) -> Reload:
        """Have the scheduler read its endpoints file again."""
        return self._call(Reload, "endpoints/reload", {})

    def rerun(self, sweep_id: str, shards: Iterable[int] = ()) -> Rerun:
        return self._call(Rerun, f"{_path(sweep_id)}/rerun", {"shards": list(shards)})

    def download(self, sweep_id: str, path: Path | str) -> None:
        """Write the sweep's file to `path`, whole or not at all. A file there is replaced."""
        if (path := Path(path)).is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as sweep.db.")
        try:
            with whole_file(path) as draft, draft.open("wb") as file:
                self._request(f"{_path(sweep_id)}/file", into=file)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another.") from None

    def _call(self, shape: type[T], path: str, body: Any = None, silence: float = 300) -> T:
        try:
            return TypeAdapter(shape).validate_json(self._request(path, body, silence=silence))
        except ValidationError:
            raise self._not_a_scheduler() from None

    def _request(
        self,
        path: str,
        body: Any = None,
        *,
        silence: float = 300,
        upload: BinaryIO | None = None,
        into: BinaryIO | None = None,
    ) -> bytes:
        url = f"{self.url}/v1/{path}"
        try:
            status, content = fetch(
                url,
                silence=silence,
                body=body,
                headers=self._headers,
                upload=upload,
                into=into,
            )
        except ConnectionError as error:
            raise SchedulerUnreachable(
                f"No answer came from the scheduler at {self.url}: {error}. Start it with "
                "`evalmill scheduler`, or give its address in --url or EVALMILL_URL."
            ) from None
        if status != 200:
            raise self._refusal(status, content)
        return content

    def _refusal(self, status: int, content: bytes) -> EvalmillError:
        try:
            detail = str(json.loads(content)["detail"])
        except (ValueError, KeyError, TypeError):
            if status >= 500:
                return SchedulerUnreachable(f"{self.url} answered {status}. See its log.")
            return self._not_a_scheduler()
        if detail == "Not Found":
            return self._not_a_scheduler()
        return (InputError if status < 500 and status != 409 else EvalmillError)(detail)

    def _not_a_scheduler(self) -> InputError:
        return InputError(
            f"{self.url} is no evalmill scheduler. Check --url or EVALMILL_URL. A model server's "
            "address goes in --model-url."
        )


def _path(sweep_id: str) -> str:
    if not sweep_id.strip(".") or "/" in sweep_id:
        raise InputError("That is not a sweep's id. `evalmill list` shows them.")
    return f"sweeps/{quote(sweep_id, safe='', errors='replace')}"
