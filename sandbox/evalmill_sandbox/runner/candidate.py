"""The forked process that loads a program and calls it. Nothing here is trusted once that runs."""

import mmap
import os
import random
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from marshal import dumps, loads
from time import process_time
from typing import Any, NoReturn

from evalmill_sandbox.runner import refusals, wire
from evalmill_sandbox.runner.loading import record_of
from evalmill_sandbox.runner.lockdown import Lockdown
from evalmill_sandbox.runner.plain import PLAIN, SCALARS
from evalmill_sandbox.runner.records import describe, value_record
from evalmill_sandbox.runner.wire import FORMAT, LENGTH, NOTE_BYTES, STEP, WRITTEN

_LOADED = dumps(None, FORMAT)
_SIMPLE = frozenset({type(None), bool, int, float})
_ROWS = frozenset({list, tuple})
_are_scalars = SCALARS.issuperset


def run(
    job: dict[str, Any], payload: mmap.mmap, log: mmap.mmap, lifeline: int, lockdown: Lockdown
) -> NoReturn:
    """The first record says how loading went, and one follows for each call."""
    leave = os._exit
    try:
        counters = memoryview(log)[: wire.COUNTERS_BYTES].cast("Q")
        refusals.keep_notes_in(counters[wire.REFUSED :].cast("B"))
        log.seek(wire.COUNTERS_BYTES)
        try:
            program = loads(payload)
            payload.close()
            lockdown.become_candidate()
            random.seed(0)
            lockdown.confine(job)
        except BaseException as error:
            log.write(describe(error)[:500].encode("ascii", "replace"))
            raise
        # The program could set the counter back, but it cannot take back a byte.
        os.write(lifeline, b".")
        function, record = _load(program)
        log.write(LENGTH.pack(len(record)) + record)
        counters[WRITTEN] = log.tell()
        if function is not None:
            _call_all(function, program, log, counters)
        counters[wire.FINISHED] = 1
    finally:
        leave(0)


def _load(program: dict[str, Any]) -> tuple[Callable[..., Any] | None, bytes]:
    """A driver returns what to call with each input, if there is anything."""
    driver = sys.modules[f"evalmill_sandbox.runner.{program['driver']}"]
    try:
        return driver.load(program), _LOADED
    except BaseException as error:
        return None, record_of(error)


def _call_all(
    function: Callable[..., Any], program: dict[str, Any], log: mmap.mmap, counters: memoryview
) -> None:
    whole_bytes, max_bytes = program["whole_bytes"], program["max_value_bytes"]
    timed, drain, keep_going = program["timed"], program["drain"], program["keep_going"]
    write, tell, pack = log.write, log.tell, LENGTH.pack
    # Whole values may use the log only so far that every later call still has room for a note.
    end = len(log) - len(program["inputs"]) * (NOTE_BYTES + 32)
    step = wire.FIRST_CALL
    for packed in program["inputs"]:
        failed = False
        began = process_time() if timed else 0.0
        counters[STEP] = step
        try:
            value = function(*loads(packed))
            if drain and type(value) not in PLAIN and isinstance(value, Iterable):
                value = list(islice(value, max_bytes // 8))
            counters[STEP] = step + 1
            seconds = process_time() - began if timed else 0.0
            kind = type(value)
            record = b""
            # What most calls return goes the short way.
            if (
                kind in _SIMPLE
                or (kind is str and len(value) < NOTE_BYTES)
                or (kind in _ROWS and len(value) < 512 and _are_scalars(map(type, value)))
            ):
                record = dumps(value, FORMAT)
            if not 0 < len(record) <= NOTE_BYTES:
                room = max(NOTE_BYTES, min(whole_bytes, end - tell()))
                record = value_record(value, room, max_bytes)
            value = None
            if timed:
                record = wire.SECONDS + dumps(seconds, FORMAT) + record
        except BaseException as error:
            value = None
            record, failed = record_of(error), True
        write(pack(len(record)) + record)
        counters[WRITTEN] = tell()
        if failed and not keep_going:
            return
        step += 2
