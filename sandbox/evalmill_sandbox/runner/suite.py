"""The driver that runs test code against a program, in the program's process.

Its one call returns how many tests passed, how many there were, and the first failure: the test's
name, the fault's record, and both sides of a comparison that was asserted.
"""

# Importing pathlib would make every fork slower.
# ruff: noqa: PTH102, PTH123

import __future__

import ast
import builtins
import io
import os
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from evalmill_sandbox.runner.frameworks import Tally, run_pytest, run_unittest
from evalmill_sandbox.runner.honesty import GUARD, Guard, Rewriter
from evalmill_sandbox.runner.loading import Stop, compiled, new_module
from evalmill_sandbox.runner.records import SCRIPT_FILE, describe
from evalmill_sandbox.runner.scratch import lend_font_list

_TESTS, _PYTEST_FILE = "tests_of_solution", "test_solution.py"
_FIXTURES = re.compile(r"(?i:setup|teardown)(?:_module|_function|Module)?$|[tT]est|pytest|__")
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
    module = new_module(name, program)
    if "module" not in options:
        _require_imports(tree)
        sys.modules["__main__"] = module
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
            tests.body = _without_main(tests.body, options["style"] == "asserts")
        # Tests that import the program were written as a file of their own.
        theirs = names
        if "module" not in options and any(name in _imported(each) for each in tests.body):
            theirs = vars(sys.modules.setdefault(_TESTS, type(sys)(_TESTS)))
            theirs.update(names, __name__=_TESTS, __file__=_PYTEST_FILE)
        theirs[GUARD] = guard
        _STYLES[options["style"]](tests, theirs, options, tally)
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


def _imported(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    return [statement.module or ""] if isinstance(statement, ast.ImportFrom) else []


def _require_imports(tree: ast.Module) -> None:
    """Before the program runs, so that it cannot be the cause, nor get the blame."""
    for each in tree.body:
        if not _imported(each) and not isinstance(getattr(each, "value", 0), ast.Constant):
            return
        for package in (name.partition(".")[0] for name in _imported(each) if name):
            if package not in sys.modules and find_spec(package) is None:
                raise Stop("broken_tests", f"there is no module {package!r}", 0, each.lineno)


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


def _without_main(body: list[ast.stmt], is_script: bool) -> list[ast.stmt]:
    """A script's main guard is run. Any other would only start its framework again."""
    kept: list[ast.stmt] = []
    for each in body:
        if isinstance(each, ast.If) and "'__main__'" in ast.unparse(each.test):
            asserts = [inner for inner in each.body if isinstance(inner, ast.Assert)]
            kept += _without_main(each.body, True) if is_script or asserts else []
        elif not (isinstance(each, ast.Expr | ast.Raise) and _starts_framework(ast.unparse(each))):
            kept.append(each)
    return kept


def _starts_framework(statement: str) -> bool:
    return "unittest.main(" in statement or "pytest.main(" in statement


def _code(statements: list[ast.stmt], names: dict[str, Any]) -> Any:
    """A script is compiled in parts, and its `from __future__` holds for all."""
    flags = __future__.annotations.compiler_flag * (
        names.get("annotations") is __future__.annotations
    )
    return compile(ast.Module(statements, []), SCRIPT_FILE, "exec", flags, dont_inherit=True)


def _run(statements: list[ast.stmt], names: dict[str, Any]) -> BaseException | None:
    try:
        exec(_code(statements, names), names)
    except BaseException as error:
        return error
    return None


def _asserts(tests: ast.Module, names: dict[str, Any], options: Any, tally: Tally) -> None:
    """Each assert at the top level is a test, and so is what follows the last."""
    waiting: list[ast.stmt] = []
    for each in tests.body:
        waiting.append(each)
        if isinstance(each, ast.Assert) or each is tests.body[-1]:
            error, waiting = _run(waiting, names), []
            tally.note("", None if each is tests.body[-1] and tally.is_own_exit(error) else error)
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
    shared = {
        name: value
        for name, value in names.items()
        if not _FIXTURES.match(name) and "Fixture" not in type(value).__name__
        if not (isinstance(value, type) and hasattr(value, "assertEqual"))
    }

    def fill(namespace: dict[str, Any]) -> None:
        namespace.update(shared, **{GUARD: names[GUARD]})
        exec(_code(tests.body, namespace), namespace)

    vars(sys)["_fill_tests"] = fill
    with open(_PYTEST_FILE, "w") as file:
        file.write("__import__('sys')._fill_tests(globals())\n")
    run_pytest(_PYTEST_FILE, tally)


_STYLES = {"asserts": _asserts, "unittest": _unittest, "pytest": _pytest}
