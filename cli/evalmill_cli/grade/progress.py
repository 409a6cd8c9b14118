"""How far grading has come: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalmill.grading.grade import Grade
from evalmill_cli.terminal import say, stderr

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(total: int) -> Iterator[Callable[[Grade], None]]:
    """Gives the function to call with each grade."""
    with _bar(total) if stderr.is_terminal else _lines(total) as on_graded:
        yield on_graded


@contextmanager
def _bar(total: int) -> Iterator[Callable[[Grade], None]]:
    from rich import progress as bars

    columns = (
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("graded, {task.fields[passed]:,} passed"),
        bars.TimeElapsedColumn(),
    )
    passed = 0
    with bars.Progress(*columns, console=stderr, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total, passed=0)

        def on_graded(grade: Grade) -> None:
            nonlocal passed
            passed += grade.plus
            bar.update(task, advance=1, passed=passed)

        yield on_graded


@contextmanager
def _lines(total: int) -> Iterator[Callable[[Grade], None]]:
    done, last = 0, time.monotonic()

    def on_graded(_: Grade) -> None:
        nonlocal done, last
        done += 1
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            say(f"{done:,}/{total:,} graded")

    yield on_graded
