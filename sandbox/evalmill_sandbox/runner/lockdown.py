"""What a candidate gives up before any of its code runs."""

import contextlib
import os
import resource
import sys

from evalmill_sandbox.runner.syscalls import Filters

_MB = 1 << 20
# A tree's memory is counted as it is used. Libraries and threads reserve far more than that.
_TREE_RESERVES = 8


class Lockdown:
    """A candidate's confinement. `user` is its id, if it cannot share the supervisor's.

    `threads` limits them where no control group does. Only an unsafe sandbox is not `strict`.
    A `tree` may start processes.
    """

    def __init__(self, *, user: int | None, threads: int | None, strict: bool, tree: bool) -> None:
        self._tree = tree
        self._user = user
        self._threads = threads
        self._filters = None
        # If the machine runs out of memory, a sandbox is the first to go.
        with contextlib.suppress(OSError):
            score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
            try:
                os.write(score, b"1000")
            finally:
                os.close(score)
        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_NOFILE, 1024 if tree else 256)
        _limit(resource.RLIMIT_FSIZE, (1024 if tree else 64) * _MB)
        with contextlib.suppress(ValueError, OSError):
            _limit(resource.RLIMIT_STACK, 120 * _MB)
        if user is not None:
            os.setgroups([])
        try:
            self._filters = Filters(tree)
        except OSError:
            if strict:
                raise

    def become_candidate(self) -> None:
        if self._user is not None:
            os.setgid(self._user)
            os.setuid(self._user)

    def confine(self, memory_bytes: int, cpu_seconds: float) -> None:
        if self._threads is not None:
            _limit(resource.RLIMIT_NPROC, self._threads)
        # The supervisor keeps the time. This is for a candidate that outlives it.
        _limit(resource.RLIMIT_CPU, int(min(cpu_seconds, 1e9)) + 1)
        if self._tree:
            os.setsid()
            memory_bytes = max(_TREE_RESERVES * memory_bytes, 16384 * _MB)
            if self._filters:
                self._filters.allow_inspection()
        elif self._filters:
            self._filters.forbid_new_processes()
        if sys.platform == "linux":
            _limit(resource.RLIMIT_AS, memory_bytes)


def _limit(which: int, value: int) -> None:
    hard = resource.getrlimit(which)[1]
    value = min(value, sys.maxsize if hard == resource.RLIM_INFINITY else hard)
    resource.setrlimit(which, (value, value))
