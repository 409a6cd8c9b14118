"""What sort of thing a top-level statement is."""

import ast
import sys

from evalmill.languages.python.statements import Statement

TALKS = frozenset({"print", "pprint", "input", "assert", "help", "display"})
TEST_TOOLS = frozenset({"unittest", "doctest", "pytest", "timeit", "argparse", "testmod"})


def talks(statement: Statement) -> bool:
    """Prints, asks, asserts or runs tests."""
    names = statement.names
    asks = "sys" in names.reads and (".argv" in statement.text or ".stdin" in statement.text)
    return asks or bool(names.calls & TALKS or names.reads & TEST_TOOLS)


def is_setting(statement: Statement) -> bool:
    match statement.node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name))):
            return name in ("setrecursionlimit", "set_int_max_str_digits")
        case ast.Assign(targets=[ast.Attribute(value=ast.Call())]):
            return "getcontext()" in statement.text
    return False


def is_plain(statement: Statement) -> bool:
    return statement.node is not None and not (is_definition(statement) or is_import(statement))


def is_definition(statement: Statement) -> bool:
    return isinstance(statement.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def is_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Import | ast.ImportFrom)


def is_standard_star_import(statement: Statement) -> bool:
    node = statement.node
    standard = isinstance(node, ast.ImportFrom) and node.module in sys.stdlib_module_names
    return standard and "*" in statement.names.binds


def is_future_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.ImportFrom) and statement.node.module == "__future__"
