"""What some test code is, told without running it: its framework, and the names that it needs."""

import ast
import builtins
from collections.abc import Collection, Iterator

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def style_of(tree: ast.Module) -> str:
    """One of "pytest", "unittest", and "asserts" for a script that runs itself.

    Raises ValueError if it has tests that nothing would run.
    """
    used = _used_at_top(tree)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    aliases = {
        each.asname
        for each in ast.walk(tree)
        if isinstance(each, ast.alias) and each.name.endswith("TestCase")
    }
    cases: set[str] = set()
    testing: set[str] = set()
    bases: set[str] = set()
    for name, node in classes.items():
        parents = set(map(ast.unparse, node.bases))
        bases |= parents
        if parents & (cases | aliases) or any(parent.endswith("TestCase") for parent in parents):
            cases.add(name)
        if parents & testing or any(map(_is_test, ast.walk(node))):
            testing.add(name)
    plain = testing - cases - bases - used
    if idle := sorted(name for name in plain if not name.startswith("Test")):
        raise ValueError(
            f"nothing runs the tests of its class {idle[0]}. Start its name with `Test`, or derive "
            "it from unittest.TestCase"
        )
    if any(getattr(node, "name", "") == "load_tests" for node in tree.body):
        raise ValueError("its `load_tests` would not be run. Put those tests in a TestCase")
    # A runner of their own that catches failures would pass any program.
    catches = any(
        isinstance(node, ast.Try)
        for top in tree.body
        if not _is_test(top)
        for node in ast.walk(top)
    )
    functions = [node for node in tree.body if isinstance(node, _FUNCTIONS) and _is_test(node)]
    if plain or any(f.name not in used or (catches and not f.args.args) for f in functions):
        return "pytest"
    return "unittest" if cases & testing else "asserts"


def _is_test(node: ast.AST) -> bool:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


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
    kinds = _FUNCTIONS | ast.ClassDef
    definitions = {each.name: each for each in tree.body if isinstance(each, kinds)}
    waiting = [each for each in tree.body if not isinstance(each, kinds)]
    while waiting:
        for node in ast.walk(waiting.pop()):
            name = getattr(node, "attr", None) or getattr(node, "id", "")
            if isinstance(node, ast.Assert | ast.Raise) or name.startswith(("assert", "raises")):
                return True
            if name in definitions:
                waiting.append(definitions.pop(name))
    return False


def _used_at_top(tree: ast.Module) -> set[str]:
    """The names used by what is neither a class nor a test."""
    return {
        node.id
        for top in tree.body
        if not isinstance(top, ast.ClassDef) and not getattr(top, "name", "").startswith("test")
        for node in ast.walk(top)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def needed_names(tree: ast.Module, defined: Collection[str]) -> list[str]:
    """What the tests import or call of the program. `defined` is what the reference has."""
    nodes = list(_in_order(tree))
    bound = _bound(nodes)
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


def free_names(tree: ast.Module) -> list[str]:
    """All that the tests use and do not have themselves."""
    nodes = list(_in_order(tree))
    known = {*_bound(nodes), *dir(builtins), "__file__"}
    return [node.id for node in nodes if isinstance(node, ast.Name) and node.id not in known]


def _bound(nodes: list[ast.AST]) -> set[str]:
    named = (getattr(node, key, None) for node in nodes for key in ("name", "asname", "arg"))
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return {name.partition(".")[0] for name in (*named, *stored) if name}


def _imports_solution(nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.alias) and node.name == "solution" for node in nodes)


def _in_order(tree: ast.Module) -> Iterator[ast.AST]:
    """What is asserted comes before what only sets up."""
    for top in sorted(tree.body, key=lambda each: not isinstance(each, ast.Assert)):
        yield from ast.walk(top)
