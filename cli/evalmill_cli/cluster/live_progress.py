"""A sweep's progress as it happens: redrawn in a terminal, and a line now and then elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from evalmill_cli.cluster.display import (
    cell_table,
    headline,
    idle_text,
    obstacle_lines,
    warning_texts,
)
from evalmill_cli.terminal import say, stderr, warn
from evalmill_scheduler.status import SweepStatus

_LINE_SECONDS = 10.0

Show = Callable[[SweepStatus], None]


@contextmanager
def live_progress() -> Iterator[Show]:
    said: set[tuple[int, str]] = set()
    with _display() as display:

        def show(status: SweepStatus) -> None:
            for which, text in warning_texts(status).items():
                if which not in said:
                    said.add(which)
                    warn(text)
            display(status)

        yield show


@contextmanager
def _display() -> Iterator[Show]:
    if not stderr.is_terminal:
        yield _Lines()
        return
    with Live(console=stderr, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda status: live.update(_picture(status), refresh=True)


def _picture(status: SweepStatus) -> RenderableType:
    runs = status.runs
    bar = ProgressBar(runs.total, runs.done + runs.failed + runs.skipped, width=60)
    cells = [cell_table(status)] if len(status.cells) > 1 else []
    return Group(Text(headline(status)), *obstacle_lines(status), *cells, bar)


class _Lines:
    def __init__(self) -> None:
        self._said = time.monotonic()
        self._causes: set[str] = set()
        self._idle: set[tuple[str, str]] = set()

    def __call__(self, status: SweepStatus) -> None:
        if status.state != "running":
            return
        for obstacle in status.obstacles:
            if obstacle.cause not in self._causes:
                say(f"{obstacle.cause}: {obstacle.detail}")
        self._causes = {obstacle.cause for obstacle in status.obstacles}
        if time.monotonic() - self._said >= _LINE_SECONDS:
            self._said = time.monotonic()
            say(headline(status))
            for each in status.idle:
                if (each.cause, each.part) not in self._idle:
                    self._idle.add((each.cause, each.part))
                    say(idle_text(each))
