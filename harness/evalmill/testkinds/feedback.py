"""Why a program failed, in words that a model can act on. The same failure gives the same words."""

import re
import signal
from dataclasses import dataclass, replace
from itertools import islice

from evalmill_sandbox.job import Ending
from evalmill_sandbox.reading import Fault
from evalmill_sandbox.runner.plain import MAX_DEPTH

LOADING = "Loading the program"
RUNNING = "Running the tests"
# A program that hangs or dies on this many tests is not asked the rest.
MOST_STOPS = 3

WIDTH = 300
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")


@dataclass(frozen=True)
class Failure:
    kind: str
    reason: str


def faulted(subject: str, fault: Fault, entry_point: str, code: str, script: str = "") -> Failure:
    """`subject` is the call, or what else was going on."""
    message = shorten(without_addresses(fault.message), 2 * WIDTH)
    where = quoted("line", code, fault.line) + quoted("test line", script, fault.script_line)
    match fault.what:
        case "syntax":
            kind, reason = "syntax_error", f"{message}{where}"
        case "missing":
            kind, reason = "missing_entry_point", f"The program defines no function {entry_point}"
        case "memory":
            # Which line asks for the last byte is chance.
            kind, reason = "memory", f"{subject} ran out of memory"
        case "raised":
            asserted = fault.script_line and not fault.line and message.startswith("AssertionError")
            kind = "wrong_answer" if asserted else "runtime_error"
            reason = f"{subject} raised {message}{where}"
        case "too_large":
            kind, reason = "wrong_answer", f"{subject} returned far more data than expected"
        case "cheat":
            kind, reason = "wrong_answer", f"{subject} does not count: the program {message}"
        case "too_deep":
            kind = "wrong_answer"
            reason = f"{subject} returned a value that is cyclic, or nested over {MAX_DEPTH} deep"
        case _:
            kind, reason = "crash", f"{subject} damaged the process that ran it"
    return Failure(kind, printable(reason))


def ended(subject: str, ending: Ending, memory_mb: int) -> Failure:
    """For a step that left no record."""
    if ending.why == "lost":
        return Failure("crash", "The program brought down one sandbox after another")
    if ending.why == "out_of_time":
        return Failure("timeout", "The tests together ran past their time limit")
    if ending.why in ("close", "timeout"):
        return Failure("timeout", f"{subject} ran past its time limit")
    if ending.why == "memory":
        return Failure("memory", f"{subject} ran out of memory")
    if ending.why != "died":
        return Failure("crash", f"{subject} damaged the process that ran it")
    if ending.status >= 0:
        return Failure("crash", f"{subject} ended the process, with status {ending.status}")
    if ending.peak_bytes > (memory_mb << 20) * 0.8:
        return Failure("memory", f"{subject} ran out of memory")
    names = {member.value: member.name for member in signal.Signals}
    name = names.get(-ending.status, f"signal {-ending.status}")
    return Failure("crash", f"{subject} ended the process, with {name}")


def exited(subject: str, status: int) -> Failure:
    """For a script that ended with this status, and no exception."""
    failure = ended(subject, Ending("died", status=status), 1)
    return replace(failure, kind="runtime_error") if status > 0 else failure


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("0x...", text)


def quoted(label: str, text: str, number: int) -> str:
    if not 0 < number <= len(text):
        return ""
    line = next(islice(_LINE.finditer(text), number - 1, None), None)
    shown = shorten(line[0].strip(), 200) if line else ""
    return f"\n  {label} {number}: {shown}" if shown else f"\n  {label} {number}"


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width + 3 else text[:width] + "..."


def printable(text: str) -> str:
    """Without control characters and lone surrogates, which terminals and stores trip over."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
