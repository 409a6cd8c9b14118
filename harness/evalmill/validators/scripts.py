"""A user's test code as a script that really runs its tests."""

import ast
import functools
import re

from evalmill.errors import InputError
from evalmill.languages.python.syntax import parse
from evalmill.validators.program import syntax_verdict

_RUNNERS = ("unittest.main", "pytest.main")
# `debug` lets a failure through as the exception that it is, with its line.
_RUN_CLASS = """\
import unittest as _unittest
_skipped = lambda test: getattr(test, "__unittest_skip__", False)
if issubclass({name}, _unittest.TestCase):
    _cases = _unittest.defaultTestLoader.loadTestsFromTestCase({name})
    _cases = [c for c in _cases if not _skipped(c) and not _skipped(getattr(c, c._testMethodName))]
    _unittest.TestSuite(_cases).debug()
else:
    for _test in dir({name}):
        if _test.startswith("test"):
            getattr({name}(), _test)()"""


@functools.lru_cache(maxsize=1024)
def runnable(tests: str, entry_point: str = "") -> str:
    """`tests`, then a call of each test that it only defines. Its lines keep their numbers."""
    tests = re.sub(r"\r\n?", "\n", tests.removeprefix("\ufeff"))
    verdict, tree = syntax_verdict(tests), parse(tests)
    if tree is None or not verdict.passed:
        reason = "It checks nothing." if verdict.kind == "no_code" else verdict.reason
        raise InputError(f"The test code cannot run. {reason}")
    lines = tests.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _RUNNERS:
            # They would read the sandbox's arguments, and report a failure only as an exit status.
            lines[node.lineno - 1] = re.sub(
                r"\w+\.main\b", "(lambda *a, **k: 0)", lines[node.lineno - 1]
            )
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    calls = [call for node in tree.body if (call := _call_of(node, used, entry_point))]
    if not calls and not any(map(_can_fail, tree.body)):
        raise InputError(
            "The test code checks nothing. Give it asserts, or functions named test_something."
        )
    return "\n".join([*lines, *calls, ""])


def _can_fail(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    return any(isinstance(each, ast.Assert | ast.Raise | ast.Call) for each in ast.walk(node))


def _call_of(node: ast.stmt, used: set[str], entry_point: str) -> str:
    if isinstance(node, ast.ClassDef):
        methods = [each for each in node.body if getattr(each, "name", "").startswith("test")]
        if any(isinstance(each, ast.AsyncFunctionDef) for each in methods):
            raise InputError(f"{node.name} has an async test. Make it a function of its own.")
        return _RUN_CLASS.format(name=node.name) if methods else ""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name in used:
        return ""
    needed = len(node.args.posonlyargs + node.args.args) - len(node.args.defaults)
    if node.name == "check" and needed == 1:
        if not entry_point:
            raise InputError("The test code never calls its `check`. End it with check(function).")
        return f"check({entry_point})"
    if not node.name.startswith("test"):
        return ""
    if needed:
        raise InputError(
            f"{node.name} takes arguments, and the sandbox has no pytest to give them."
        )
    if isinstance(node, ast.AsyncFunctionDef):
        return f"__import__('asyncio').run({node.name}())"
    return f"{node.name}()"
