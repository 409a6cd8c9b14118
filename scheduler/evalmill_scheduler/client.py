"""A typed client for the scheduler's API."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from evalmill.errors import EvalmillError, InputError
from evalmill.settings import SweepBudget
from evalmill_scheduler.spec import read_submission
from evalmill_scheduler.status import Receipt, Rerun, SweepStatus, SweepSummary, WorkerStatus

__all__ = ["Client", "SchedulerUnreachable"]

T = TypeVar("T")

DEFAULT_URL = "http://localhost:8642"


def default_url() -> str:
    return os.environ.get("EVALMILL_URL") or DEFAULT_URL


class SchedulerUnreachable(EvalmillError):
    """No answer came. Every call is safe to make again."""


class Client:
    """`url` and `token` default to EVALMILL_URL and EVALMILL_TOKEN.

    A wrong request raises `InputError`, and any other refusal `EvalmillError`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url = url or default_url()
        token = (token or os.environ.get("EVALMILL_TOKEN") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token has characters that no token has. Copy it again.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise InputError(f"The scheduler's URL must look like {DEFAULT_URL}.")
        self.url = str(address.copy_with(query=None, fragment=None)).rstrip("/")
        self._http = httpx.Client(
            base_url=f"{self.url}/v1",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
            trust_env=address.scheme == "https",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, sweep: Path | str, *, dry_run: bool = False) -> Receipt:
        """Send a sweep TOML, with the benchmark files that it names."""
        body = read_submission(Path(sweep)).model_dump(mode="json")
        return self._call(Receipt, f"sweeps?dry_run={json.dumps(dry_run)}", body)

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

    def rerun(self, sweep_id: str, shards: Iterable[int] = ()) -> Rerun:
        return self._call(Rerun, f"{_path(sweep_id)}/rerun", {"shards": list(shards)})

    def download(self, sweep_id: str, path: Path | str) -> None:
        """Write the sweep's file to `path`, whole or not at all. A file there is replaced."""
        if (path := Path(path)).is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as sweep.db.")
        draft = path.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            with self._request(f"{_path(sweep_id)}/file") as response, draft.open("wb") as file:
                file.writelines(response.iter_bytes())
            # A log left by the file that this replaces would be replayed into it.
            for suffix in ("-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            draft.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another.") from None
        finally:
            draft.unlink(missing_ok=True)

    def _call(self, shape: type[T], path: str, body: Any = None) -> T:
        with self._request(path, body) as response:
            try:
                return TypeAdapter(shape).validate_json(response.read())
            except ValidationError:
                raise self._not_a_scheduler() from None

    @contextmanager
    def _request(self, path: str, body: Any = None) -> Iterator[httpx.Response]:
        try:
            with self._http.stream("GET" if body is None else "POST", path, json=body) as response:
                if response.status_code != 200:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            raise SchedulerUnreachable(
                f"No answer came from the scheduler at {self.url}: {error}. Start it with "
                "`evalmill scheduler`, or give its address in --url or EVALMILL_URL."
            ) from None

    def _refusal(self, response: httpx.Response) -> EvalmillError:
        status = response.status_code
        try:
            detail = str(json.loads(response.read())["detail"])
        except (ValueError, KeyError, TypeError):
            if status >= 500:
                return SchedulerUnreachable(f"{self.url} answered {status}. See its log.")
            return self._not_a_scheduler()
        if detail == "Not Found":
            return self._not_a_scheduler()
        return (InputError if status < 500 and status != 409 else EvalmillError)(detail)

    def _not_a_scheduler(self) -> InputError:
        return InputError(f"{self.url} is no evalmill scheduler. Check --url or EVALMILL_URL.")


def _path(sweep_id: str) -> str:
    if not sweep_id.strip(".") or "/" in sweep_id:
        raise InputError("That is not a sweep's id. `evalmill list` shows them.")
    return f"sweeps/{quote(sweep_id, safe='', errors='replace')}"
