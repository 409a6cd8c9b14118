"""The driver that calls a function of the program, or runs a script among its names."""

import sys
import types
from collections.abc import Callable
from typing import Any

from evalmill_sandbox.runner.loading import Stop, compiled, new_module
from evalmill_sandbox.runner.records import PROGRAM_FILE, SCRIPT_FILE


def load(program: dict[str, Any]) -> Callable[..., Any] | None:
    """Options: `method`, of one Solution() if there is such a class; `lists`, "outer" or "all"."""
    options, name = program["options"], program["entry_point"]
    code = compiled(program["source"], options.get("one_file", False))
    module = new_module("solution", program)
    exec(code, vars(module))
    if program["script"]:
        return lambda: _run_script(program["script"], module)
    if not name:
        return None
    function = vars(module).get(name)
    if options.get("method") and isinstance(owner := vars(module).get("Solution"), type):
        function = getattr(owner(), name, function)
    if not callable(function):
        raise Stop("missing")
    if lists := options.get("lists"):
        return lambda *arguments: _as_lists(function(*arguments), lists == "all")
    return function  # type: ignore[no-any-return]


def _as_lists(value: Any, deep: bool) -> Any:
    """Answers that were stored as JSON have no tuples."""
    if deep and isinstance(value, list | tuple):
        return [_as_lists(item, deep) for item in value]
    if deep and isinstance(value, dict):
        return {key: _as_lists(item, deep) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _run_script(script: str, module: types.ModuleType) -> None:
    module.__name__ = "__main__"
    sys.modules["__main__"] = module
    try:
        exec(compile(script, SCRIPT_FILE, "exec", dont_inherit=True), vars(module))
    except SystemExit as ending:
        # unittest.main() ends so. The program under test does not get to.
        trace = ending.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != PROGRAM_FILE:
            if failure := _unittest_failure(trace.tb_frame):
                raise AssertionError(failure).with_traceback(ending.__traceback__) from None
            trace = trace.tb_next
        if ending.code or trace:
            raise


def _unittest_failure(frame: types.FrameType) -> str:
    """What unittest printed is gone, but the frame that exits still has the results."""
    if frame.f_globals.get("__name__") != "unittest.main":
        return ""
    result = getattr(frame.f_locals.get("self"), "result", None)
    for test, report in result.failures + result.errors if result else ():
        lines = (line for line in report.splitlines()[1:] if not line.startswith(" "))
        return f"{test.id().rpartition('.')[2]} failed with {next(lines, '')}"
    return ""
