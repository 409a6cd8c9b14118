"""A cluster's sweep where a command takes a file: its results are fetched for the command."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from evalmill.analysis.compared import ComparedCell, compared_cells
from evalmill.analysis.leaderboard import distinct_files
from evalmill.errors import EvalmillError, InputError
from evalmill_cli.signals import interruptible
from evalmill_cli.terminal import say

_FILE_ENDINGS = (".db", ".sqlite", ".sqlite3", ".toml", ".json", ".jsonl", ".html")


class NamedSweeps:
    """A file of that name always wins, and the scheduler is then not asked."""

    def __init__(self, url: str | None, stack: ExitStack) -> None:
        self._url, self._stack = url, stack
        self._folder: Path | None = None

    def file(self, named: str) -> Path:
        return Path(named) if _is_local([named]) else self.fetched(named)

    def fetched(self, named: str) -> Path:
        return self._download([named])[0]

    def files(self, names: Iterable[str]) -> dict[Path, str]:
        """Each once, with what to call it."""
        return {path: self.by_ids(str(path)) for path in distinct_files(map(self.file, names))}

    def cells(self, side: str) -> list[ComparedCell]:
        """Of FILE or FILE:CELL. Those of a cluster go by their sweep's id."""
        return [self._by_id(each) for each in compared_cells(self._side(side))]

    def by_ids(self, message: str) -> str:
        """The message with each sweep's id in place of the path of its copy."""
        return message.replace(f"{self._folder}{os.sep}", "") if self._folder else message

    def _by_id(self, cell: ComparedCell) -> ComparedCell:
        return replace(cell, path=Path(self.by_ids(str(cell.path))))

    def _side(self, argument: str) -> str:
        # Both a name and a label may hold colons, so the longest part that is a sweep wins.
        parts = argument.split(":")
        names = [":".join(parts[:end]) for end in range(len(parts), 0, -1)]
        if _is_local(names):
            return argument
        path, named = self._download(names)
        return f"{path}{argument.removeprefix(named)}"

    def _download(self, names: list[str]) -> tuple[Path, str]:
        """The copy of the first of them that the scheduler knows, and which that was."""
        sweep_id, named = _resolve(self._url, names)
        if self._folder is None:
            self._stack.enter_context(interruptible("Nothing was changed."))
            folder = tempfile.TemporaryDirectory(prefix="evalmill-")
            self._folder = Path(self._stack.enter_context(folder))
        path = self._folder / Path(sweep_id).name
        if not path.exists():
            _fetch(self._url, sweep_id, path)
        return path, named


@contextmanager
def named_sweeps(url: str | None) -> Iterator[NamedSweeps]:
    with ExitStack() as stack:
        sweeps = NamedSweeps(url, stack)
        try:
            yield sweeps
        except EvalmillError as error:
            error.args = (sweeps.by_ids(str(error)),)
            raise


def _is_local(names: list[str]) -> bool:
    """Whether one is a file, or the shortest is written as a path is. A folder is no file."""
    # Unlike pathlib's, these do not raise on an overlong name.
    if any(os.path.lexists(name) and not os.path.isdir(name) for name in names):  # noqa: PTH112
        return True
    shortest = names[-1]
    return not shortest.strip(".") or os.sep in shortest or shortest.endswith(_FILE_ENDINGS)


def _resolve(url: str | None, names: list[str]) -> tuple[str, str]:
    from evalmill_scheduler.client import Client, SchedulerUnreachable

    for named in names:
        try:
            return Client(url).status(named).id, named
        except SchedulerUnreachable as error:
            refusal = str(error)
            break
        except InputError as error:
            refusal = str(error)
    found = "is not a file" if os.path.isdir(names[-1]) else "does not exist"  # noqa: PTH112
    raise InputError(f"{names[-1]} {found} here, so it was taken for a cluster's sweep. {refusal}")


def _fetch(url: str | None, sweep_id: str, path: Path) -> None:
    from evalmill_scheduler.client import Client

    client = Client(url)
    # A mistyped file may be a sweep's name, so the user hears which one is read.
    say(f"Reading {sweep_id} from {client.url}.")
    try:
        with path.open("wb") as file:
            client._request(f"pages/sweeps/{quote(sweep_id, safe='')}/results", into=file)
    except OSError as error:
        raise InputError(
            f"Cannot keep a copy of {sweep_id} in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room for it."
        ) from None
