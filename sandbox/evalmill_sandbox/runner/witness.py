"""Whether a job's result is the program's own, or the host denied it what the limits promise."""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH108, PTH123

import _thread
import contextlib
import mmap
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from evalmill_sandbox.runner import wire
from evalmill_sandbox.runner.lockdown import Lockdown
from evalmill_sandbox.runner.processes import Process

_MB = 1 << 20
# The supervisor and the trial have a few of a box's threads and descriptors.
_OUR_SHARE = 16

# A file of the kernel's, and the word before its number: "" if that is all it holds.
Count = Sequence[str]

NO_PROCESSES = (
    "The host refuses a process or a thread. Raise `ulimit -u`, or the pids limit of the "
    "container or service, or run fewer programs at once."
)
NO_MEMORY = (
    "The host refuses memory. Free some, raise `ulimit -v` and `ulimit -d`, run fewer programs at "
    "once, or lower memory_mb."
)
NO_FILES = (
    "The host refuses a file or a descriptor. Raise `ulimit -n` or fs.file-max, or free some "
    "space in TMPDIR."
)
KILLED = (
    "The host ran out of memory, and killed a program that was within its own limit. Give the "
    "machine, container or service more, run fewer programs at once, or lower memory_mb."
)
COMPLAINTS = {wire.PROCESSES: NO_PROCESSES, wire.MEMORY: NO_MEMORY, wire.FILES: NO_FILES}


def read_counts(counts: Iterable[Count]) -> list[int]:
    """Those that this kernel has."""
    found = []
    for path, word in counts:
        with contextlib.suppress(OSError, ValueError, IndexError), open(path, "rb", 0) as file:
            data = b"\n" + file.read()
            found.append(
                int(data.partition(f"\n{word} ".encode() if word else b"\n")[2].split()[0])
            )
    return found


class Witness:
    """One job's signs of a denial: the candidate's `notes`, and the kernel's `counts`.

    Those are of `kills` for memory, of times that the box was `full` by its own limit, and of
    `forks` refused. A lone process cannot miss its own death, so they wait for its second run.
    """

    def __init__(self, job: dict[str, Any], counts: dict[str, list[Count]], tree: bool) -> None:
        self._job, self._tree = job, tree
        self._counts = counts if tree or job["again"] else {}
        self._before = {name: read_counts(each) for name, each in self._counts.items()}
        self._lacks: set[int] = set()
        self._killed = self._asked_early = False

    @property
    def in_doubt(self) -> bool:
        return self._killed or bool(self._lacks)

    @property
    def wants_another_run(self) -> bool:
        """Processes come and go in an instant, so one refusal says little of the next."""
        return wire.PROCESSES in self._lacks and not self._job["was_refused"]

    def look(self, notes: int) -> None:
        if notes:
            noted = notes.to_bytes(8, sys.byteorder)
            self._lacks.update(lack for lack in COMPLAINTS if noted[lack])
        if self._counts:
            self._killed = self._killed or (self._rose("kills") and not self._rose("full"))
            if self._tree and self._rose("forks"):
                self._lacks.add(wire.PROCESSES)

    def clears(self, lockdown: Lockdown) -> bool:
        """Whether the host has the memory even now, so that the grader need not wait to hear."""
        if self._lacks == {wire.MEMORY} and not self._asked_early:
            # The program may hold every process that there is room for.
            with contextlib.suppress(OSError):
                if self._gives(wire.MEMORY, lockdown):
                    self._lacks.clear()
                    return True
            self._asked_early = True
        return False

    def denial(self, process: Process, lockdown: Lockdown, emptied: bool) -> str:
        """Asked when the box is empty again, so that all that was promised must be there."""
        may_be_ours = self._tree or process.status == -signal.SIGKILL
        if self._killed and may_be_ours and not process.too_large:
            return KILLED
        for lack in sorted(self._lacks if emptied else self._lacks - {wire.FILES}):
            if not self._gives(lack, lockdown):
                return COMPLAINTS[lack]
        return ""

    def _rose(self, name: str) -> bool:
        return name in self._counts and read_counts(self._counts[name]) != self._before[name]

    def _gives(self, lack: int, lockdown: Lockdown) -> bool:
        if (pid := os.fork()) == 0:
            try:
                lockdown.become_candidate()
                if lack == wire.PROCESSES:
                    lockdown.limit_threads()
                    _take_threads()
                elif lack == wire.MEMORY:
                    _take_memory(self._job["memory_bytes"])
                else:
                    _take_files(lockdown)
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(pid, 0)[1] == 0


def _take_threads() -> None:
    held = _thread.allocate_lock()
    held.acquire()
    _thread.stack_size(256 << 10)
    for _ in range(wire.MOST_THREADS - _OUR_SHARE):
        _thread.start_new_thread(held.acquire, ())


def _take_memory(promised: int) -> None:
    """Never touched, so it costs nothing. What a candidate inherits counts toward its limit."""
    pages = read_counts([("/proc/self/statm", "")])
    mmap.mmap(-1, max(promised - sum(pages) * mmap.PAGESIZE, _MB), flags=mmap.MAP_PRIVATE)


def _take_files(lockdown: Lockdown) -> None:
    if lockdown.scratch_is_short():
        raise OSError
    with open("trial", "wb", 0) as file:
        os.unlink("trial")
        file.write(bytes(_MB))
    for _ in range(lockdown.descriptors - _OUR_SHARE):
        os.open(os.devnull, os.O_RDONLY)
