"""The driver that runs test code against a program, in the program's process.

Its one call returns how many tests passed, how many there were, and the first failure: the test's
name, the fault's record, and both sides of a comparison that was asserted.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH102, PTH123

import ast
import builtins
import io
import os
import sys
from collections.abc import Callable
from typing import Any

from evalmill_sandbox.runner.frameworks import Tally, run_pytest, run_unittest
from evalmill_sandbox.runner.honesty import GUARD, Guard, Rewriter
from evalmill_sandbox.runner.loading import Stop, compiled, new_module
from evalmill_sandbox.runner.records import SCRIPT_FILE, describe
from evalmill_sandbox.runner.scratch import lend_font_list

_PYTEST_FILE = "test_solution.py"
# The same on every machine, so that a pool of one process a core stays under the box's limit.
_CORES = 4


def load(program: dict[str, Any]) -> Callable[[], Any]:
    """Options: `style`, "asserts", "unittest" or "pytest"; `module`, if not a file solution.py;
    `classes`, the only ones to run; `keeps`, builtin names that are the program's to define.
    """
    options, entry_point = program["options"], program["entry_point"]
    code = compiled(program["source"], options.get("one_file", False))
    try:
        tree = ast.parse(program["script"], SCRIPT_FILE)
    except (SyntaxError, ValueError) as error:
        raise Stop("broken_tests", describe(error), 0, getattr(error, "lineno", 0) or 0) from None
    _prepare(program)
    name = options.get("module", "solution")
    module = new_module(name, program["prelude"])
    names = vars(module)
    names["__file__"] = f"{name}.py"
    names.pop(entry_point, None)
    guard = Guard(program["script"])
    exec(code, names)
    guard.look(at_builtins=True)
    if guard.cheat:
        raise Stop("cheat", guard.cheat)
    if entry_point and entry_point not in names:
        raise Stop("missing")

    def call() -> tuple[int, int, Any]:
        tally = Tally(guard, program["script"], program["keep_going"])
        shadowed = (names.keys() & vars(builtins).keys()) - {entry_point, *options.get("keeps", ())}
        shadowed = {each for each in shadowed if each[0] != "_"}
        tests = Rewriter(shadowed and shadowed - _bound(tree)).visit(tree)
        if "classes" not in options:
            tests.body = _without_main(tests.body)
        names[GUARD] = guard
        _STYLES[options["style"]](tests, names, options, tally)
        return tally.passed, tally.total, tally.failure

    return call


def _prepare(program: dict[str, Any]) -> None:
    if "matplotlib.font_manager" not in sys.modules:
        lend_font_list()
    os.mkdir("work")
    os.chdir("work")
    os.cpu_count = lambda: _CORES
    sys.stdin = _Unreadable()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(0)
    if "module" not in program["options"]:
        with open("solution.py", "w", encoding="utf-8", errors="surrogatepass") as file:
            file.write(program["source"])


class _Unreadable(io.StringIO):
    def _refuse(self, *arguments: Any) -> Any:
        raise OSError("the tests give no input")

    read = readline = readlines = _refuse


def _bound(tree: ast.Module) -> set[str]:
    """The names that the tests define themselves, in any scope."""
    bound: set[Any] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        bound |= {getattr(node, field, None) for field in ("name", "asname", "arg")}
    return bound


def _without_main(body: list[ast.stmt]) -> list[ast.stmt]:
    """What a main guard holds is run, but for the call that would start a framework again."""
    kept: list[ast.stmt] = []
    for each in body:
        if isinstance(each, ast.If) and "'__main__'" in ast.unparse(each.test):
            kept += _without_main(each.body)
        elif not (isinstance(each, ast.Expr | ast.Raise) and _starts_framework(ast.unparse(each))):
            kept.append(each)
    return kept


def _starts_framework(statement: str) -> bool:
    return "unittest.main(" in statement or "pytest.main(" in statement


def _code(statements: list[ast.stmt]) -> Any:
    return compile(ast.Module(statements, []), SCRIPT_FILE, "exec", dont_inherit=True)


def _run(statements: list[ast.stmt], names: dict[str, Any]) -> BaseException | None:
    try:
        exec(_code(statements), names)
    except BaseException as error:
        return error
    return None


def _asserts(tests: ast.Module, names: dict[str, Any], options: Any, tally: Tally) -> None:
    """Each assert at the top level is a test, and so is what follows the last."""
    waiting: list[ast.stmt] = []
    for each in tests.body:
        waiting.append(each)
        if isinstance(each, ast.Assert) or each is tests.body[-1]:
            tally.note("", _run(waiting, names))
            waiting = []
        if tally.over:
            return


def _unittest(tests: ast.Module, names: dict[str, Any], options: Any, tally: Tally) -> None:
    import unittest

    before = dict(names)
    if error := _run(tests.body, names):
        tally.note("", error)
        return
    theirs = [name for name, value in names.items() if value is not before.get(name)]
    chosen = [names.get(name) for name in options.get("classes", theirs)]
    classes = [each for each in chosen if isinstance(each, type)]
    # The program's own setUpModule would run too, and could skip everything.
    for fixture in {"setUpModule", "tearDownModule"}.difference(theirs):
        names.pop(fixture, None)
    run_unittest([each for each in classes if issubclass(each, unittest.TestCase)], tally)


def _pytest(tests: ast.Module, names: dict[str, Any], options: Any, tally: Tally) -> None:
    """The tests see the program's names without importing them, but not what pytest would run."""
    special = ("test", "Test", "pytest", "setup", "teardown", "setUp", "tearDown", "__")
    shared = {
        name: value
        for name, value in names.items()
        if not name.startswith(special) and "Fixture" not in type(value).__name__
        if not (isinstance(value, type) and hasattr(value, "assertEqual"))
    }

    def fill(namespace: dict[str, Any]) -> None:
        namespace.update(shared, **{GUARD: names[GUARD]})
        exec(_code(tests.body), namespace)

    vars(sys)["_fill_tests"] = fill
    with open(_PYTEST_FILE, "w") as file:
        file.write("__import__('sys')._fill_tests(globals())\n")
    run_pytest(_PYTEST_FILE, tally)


_STYLES = {"asserts": _asserts, "unittest": _unittest, "pytest": _pytest}
