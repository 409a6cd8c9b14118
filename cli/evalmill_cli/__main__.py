"""Where the command starts. Its imports wait until Ctrl-C can end it quietly."""

import os
import sys

_INTERRUPTED = 130


def start() -> None:
    try:
        _import_and_run()
    except (KeyboardInterrupt, RuntimeError) as error:
        # Python 3.11 wraps an interrupt that comes while a class is being made.
        if not any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__)):
            raise
        sys.exit(_INTERRUPTED)


def _import_and_run() -> None:
    import signal

    # Nothing needs cleaning up yet, and a module may swallow an exception or turn it into another.
    if (usual := signal.getsignal(signal.SIGINT)) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    import threading

    from evalmill_cli.main import main

    def interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python prints and drops an interrupt that meets a finalizer, which every import runs."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = interrupt_again
    signal.signal(signal.SIGINT, usual)
    main()


if __name__ == "__main__":
    start()
