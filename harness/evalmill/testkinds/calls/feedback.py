"""Why a program failed, in words that a model can act on. The same failure gives the same words."""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from evalmill.testkinds.calls.answers import Returned
from evalmill_sandbox.job import Ending
from evalmill_sandbox.reading import Fault, LargeValue, Value
from evalmill_sandbox.runner.plain import MAX_DEPTH, is_foreign
from evalmill_sandbox.runner.preview import preview

LOADING = "Loading the program"

_WIDTH = 300
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")


@dataclass(frozen=True)
class Failure:
    kind: str
    reason: str


def call_text(entry_point: str, arguments: Sequence[Any]) -> str:
    width = max(_WIDTH // max(len(arguments), 1), 60)
    shown = ", ".join(preview(argument, width) for argument in arguments[:20])
    return f"{entry_point}({_cut(shown, 2 * _WIDTH)})"


def wrong_answer(call: str, rule: str, actual: Returned, expected: Returned) -> Failure:
    got, wanted = _shown(actual), _shown(expected)
    if rule == "not_none":
        nothing = isinstance(expected, Value) and expected.data is None
        wanted = "None or False" if nothing else "a match or True"
    elif rule == "polynomial_root":
        wanted = f"a root such as {wanted}"
    elif rule == "same_set":
        wanted += " in any order"
    reason = f"{call} returned {got}, expected {wanted}"
    if isinstance(actual, Value) and isinstance(expected, Value):
        if got == wanted or got.endswith("..."):
            reason += _first_difference(actual.data, expected.data)
        if actual.type_name != expected.type_name and not _is_builtin(actual):
            reason += f" (its type is {actual.type_name}, not {expected.type_name})"
    elif got == wanted:
        reason += " (they differ further on)"
    return Failure("wrong_answer", _printable(reason))


def faulted(subject: str, fault: Fault, entry_point: str, code: str, script: str = "") -> Failure:
    """`subject` is the call, or what else was going on."""
    message = _cut(_ADDRESS.sub("0x...", fault.message), 2 * _WIDTH)
    where = _quote("line", code, fault.line) + _quote("test line", script, fault.script_line)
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
        case "too_deep":
            kind = "wrong_answer"
            reason = f"{subject} returned a value that is cyclic, or nested over {MAX_DEPTH} deep"
        case _:
            kind, reason = "crash", f"{subject} damaged the process that ran it"
    return Failure(kind, _printable(reason))


def ended(subject: str, ending: Ending, memory_mb: int) -> Failure:
    """For a step that left no record."""
    if ending.why == "lost":
        return Failure("crash", "The program brought down one sandbox after another")
    if ending.why == "out_of_time":
        return Failure("timeout", "The tests together ran past their time limit")
    if ending.why in ("close", "timeout"):
        return Failure("timeout", f"{subject} ran past its time limit")
    if ending.why != "died":
        return Failure("crash", f"{subject} damaged the process that ran it")
    if ending.status >= 0:
        return Failure("crash", f"{subject} ended the process, with status {ending.status}")
    if ending.peak_bytes > (memory_mb << 20) * 0.8:
        return Failure("memory", f"{subject} ran out of memory")
    names = {member.value: member.name for member in signal.Signals}
    name = names.get(-ending.status, f"signal {-ending.status}")
    return Failure("crash", f"{subject} ended the process, with {name}")


def _shown(result: Returned) -> str:
    return _cut(result.preview, _WIDTH) if isinstance(result, LargeValue) else preview(result.data)


def _is_builtin(value: Value) -> bool:
    return is_foreign(value.data) or value.type_name == type(value.data).__name__


def _first_difference(actual: Any, expected: Any) -> str:
    if type(actual) is not type(expected) or type(actual) not in (list, tuple, str, bytes):
        return ""
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
        if got is not wanted and got != wanted:
            return f" (at index {index}: {preview(got, 80)}, expected {preview(wanted, 80)})"
    return f" (its length is {len(actual)}, expected {len(expected)})"


def _quote(label: str, text: str, number: int) -> str:
    if not 0 < number <= len(text):
        return ""
    line = next(islice(_LINE.finditer(text), number - 1, None), None)
    quoted = _cut(line[0].strip(), 200) if line else ""
    return f"\n  {label} {number}: {quoted}" if quoted else f"\n  {label} {number}"


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width + 3 else text[:width] + "..."


def _printable(text: str) -> str:
    """Without control characters and lone surrogates, which terminals and stores trip over."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
