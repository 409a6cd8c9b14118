"""What every driver needs to load a program, and to say why it could not."""

import contextlib
import sys
import types
from typing import Any

from evalmill_sandbox.runner import refusals
from evalmill_sandbox.runner.records import PROGRAM_FILE, describe, error_record, fault_record

# It is entered for just as long as the program's own code runs on an input.
Watcher = contextlib.AbstractContextManager[None]
UNWATCHED: Watcher = contextlib.nullcontext()


class Stop(BaseException):
    """Ends a step with a fault of the driver's own choosing."""

    def __init__(self, what: str, message: str = "", line: int = 0, script_line: int = 0) -> None:
        self.record = fault_record(what, message, line, script_line)


def record_of(error: BaseException) -> bytes:
    return error.record if type(error) is Stop else error_record(error)


def compiled(source: Any, one_file: bool = False, flags: int = 0) -> Any:
    """`one_file`: the benchmark's own grader puts its prelude in the program's file."""
    try:
        code = compile(source, PROGRAM_FILE, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        refusals.note(error)
        raise Stop("syntax", describe(error), getattr(error, "lineno", 0) or 0) from None
    if one_file and "__future__" in getattr(code, "co_names", ()):
        raise Stop("syntax", "SyntaxError: `from __future__` cannot follow the benchmark's imports")
    return code


def new_module(name: str, program: dict[str, Any]) -> types.ModuleType:
    """The module that a program runs in, after its prelude."""
    module = sys.modules[name] = sys.modules.pop(program["namespace"], types.ModuleType(name))
    module.__name__ = name
    if prelude := program["prelude"]:
        exec(compile(prelude, "<prelude>", "exec", dont_inherit=True), vars(module))
    return module
