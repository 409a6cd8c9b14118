"""How far grading has come: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from evalmill_cli.terminal import say, stderr

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(total: int, verb: str, good: str = "") -> Iterator[Callable[[bool], None]]:
    """Gives the function to call for each that is done, with whether it was `good`."""
    words = f"{verb}, {{task.fields[passed]:,}} {good}" if good else verb
    columns = (BarColumn(), MofNCompleteColumn(), words)
    bar = Progress(*columns, TimeElapsedColumn(), console=stderr, transient=True)
    task, done, passed, said = bar.add_task("", total=total, passed=0), 0, 0, time.monotonic()

    def on_done(is_good: bool) -> None:
        nonlocal done, passed, said
        done, passed = done + 1, passed + is_good
        bar.update(task, completed=done, passed=passed)
        if not stderr.is_terminal and time.monotonic() - said >= _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            say(f"{done:,}/{total:,} {verb}")

    with bar if stderr.is_terminal else nullcontext():
        yield on_done
