"""What some test code is, told without running it: its framework, and the names that it needs."""

import ast
import builtins
from collections.abc import Collection, Iterator

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def style_of(tree: ast.Module) -> str:
    """ "pytest", "unittest", or "asserts" for a script that runs itself."""
    used = used_at_top(tree)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    cases: list[str] = []
    for each in classes:
        if any(base.endswith("TestCase") or base in cases for base in map(ast.unparse, each.bases)):
            cases.append(each.name)
    functions = [node.name for node in tree.body if isinstance(node, _FUNCTIONS)]
    plain = [each.name for each in classes if each.name not in cases and _has_tests(each)]
    if any(name not in used for name in (*_starting(functions, "test"), *_starting(plain, "Test"))):
        return "pytest"
    return "unittest" if cases and any(map(_has_tests, classes)) else "asserts"


def imports_pytest(tree: ast.Module) -> bool:
    return any(
        (getattr(node, "module", None) or alias.name).partition(".")[0] == "pytest"
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    )


def idle_check(tree: ast.Module) -> int | None:
    """How many arguments its function `check` takes, if it has one that nothing calls."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "check":
            others = (each for top in tree.body if top is not node for each in ast.walk(top))
            if not any(getattr(each, "id", "") == "check" for each in others):
                return len(node.args.args) - len(node.args.defaults)
    return None


def can_fail(tree: ast.Module) -> bool:
    """Whether a script that runs itself reaches anything that asserts."""
    definitions = {each.name: each for each in tree.body if isinstance(each, _FUNCTIONS)}
    waiting = [each for each in tree.body if not isinstance(each, _FUNCTIONS)]
    while waiting:
        for node in ast.walk(waiting.pop()):
            name = getattr(node, "attr", None) or getattr(node, "id", "")
            if isinstance(node, ast.Assert | ast.Raise) or name.startswith(("assert", "raises")):
                return True
            if name in definitions:
                waiting.append(definitions.pop(name))
    return False


def used_at_top(tree: ast.Module) -> set[str]:
    """The names used by what is no definition, or by a function that is no test."""
    return {
        node.id
        for top in tree.body
        if not isinstance(top, ast.ClassDef) and not getattr(top, "name", "").startswith("test")
        for node in ast.walk(top)
        if isinstance(node, ast.Name)
    }


def needed_names(tree: ast.Module, defined: Collection[str]) -> list[str]:
    """What the tests expect of the program, in their order. `defined` is the reference's."""
    nodes = list(_in_order(tree))
    bound = {getattr(node, key, None) for node in nodes for key in ("name", "asname", "arg")}
    bound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    starred = any(
        isinstance(node, ast.ImportFrom) and node.module != "solution" and node.names[0].name == "*"
        for node in nodes
    )
    needed = []
    for node in nodes:
        match node:
            case ast.ImportFrom(module="solution", names=aliases):
                needed += [alias.name for alias in aliases if alias.name != "*"]
            case ast.Attribute(value=ast.Name(id="solution"), attr=name):
                needed += [] if name.startswith("__") or not _imports_solution(nodes) else [name]
            case ast.Call(func=ast.Name(id=name)) if name not in bound:
                unknown = not (starred or defined or hasattr(builtins, name))
                needed += [name] if name in defined or unknown else []
    return list(dict.fromkeys(needed))


def _imports_solution(nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.alias) and node.name == "solution" for node in nodes)


def _in_order(tree: ast.Module) -> Iterator[ast.AST]:
    """What is asserted comes before what only sets up."""
    for top in sorted(tree.body, key=lambda each: not isinstance(each, ast.Assert)):
        yield from ast.walk(top)


def _has_tests(owner: ast.ClassDef) -> bool:
    return any(isinstance(each, _FUNCTIONS) and each.name.startswith("test") for each in owner.body)


def _starting(names: list[str], prefix: str) -> list[str]:
    return [name for name in names if name.startswith(prefix)]
