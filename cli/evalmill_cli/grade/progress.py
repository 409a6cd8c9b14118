"""How far grading has come: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from evalmill.verdict import Grade
from evalmill_cli.terminal import say, stderr

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(total: int) -> Iterator[Callable[[Grade], None]]:
    """Gives the function to call with each grade."""
    columns = (BarColumn(), MofNCompleteColumn(), "graded, {task.fields[passed]:,} passed")
    bar = Progress(*columns, TimeElapsedColumn(), console=stderr, transient=True)
    task, done, passed, said = bar.add_task("", total=total, passed=0), 0, 0, time.monotonic()

    def on_graded(grade: Grade) -> None:
        nonlocal done, passed, said
        done, passed = done + 1, passed + grade.plus
        bar.update(task, completed=done, passed=passed)
        if not stderr.is_terminal and time.monotonic() - said >= _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            say(f"{done:,}/{total:,} graded")

    with bar if stderr.is_terminal else nullcontext():
        yield on_graded
