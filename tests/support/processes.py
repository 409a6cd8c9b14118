"""Whether processes have ended."""

import psutil

from tests.support.cluster import until


def is_running(process):
    """A zombie has ended: in a container, nothing may ever collect it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes):
    """The deadline is well short of the minute after which the tests' programs end unaided."""
    until(lambda: not any(map(is_running, processes)), "the processes to end", 30)
