"""What Ctrl-C, `kill` and a closed terminal do to a command."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from evalmill_cli.terminal import say


@contextmanager
def on_stop(act: Callable[[], object] | signal.Handlers) -> Iterator[None]:
    """Any signal to stop calls `act`, even in a background job, which ignores Ctrl-C."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    handler = (lambda *_: act()) if callable(act) else act
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def interruptible(kept: str) -> Iterator[None]:
    """Any signal to stop cleans up as Ctrl-C does. `kept` tells the user what was not lost."""
    try:
        with on_stop(lambda: signal.raise_signal(signal.SIGINT)):
            # asyncio.run turns only this very handler into a cancellation.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            yield
    except KeyboardInterrupt:
        say(f"Stopped. {kept}")
        raise typer.Exit(130) from None
