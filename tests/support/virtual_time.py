"""An event loop whose clock jumps to the next timer, so that nothing on it really waits."""

import asyncio
import functools
import selectors


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        assert self.now < 24 * 3600, "a day has passed on the loop's clock"
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Selector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def in_virtual_time(test):
    """Run an async test on such a loop. It must use no threads and no sockets."""

    @functools.wraps(test)
    def run(*given, **named):
        with asyncio.Runner(loop_factory=_Loop) as runner:
            runner.run(test(*given, **named))

    return run
