"""Which global names a top-level statement reads and changes."""

import ast
from dataclasses import dataclass, field

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Names:
    """What happens when the statement runs, and `later`, when a function in it is called."""

    binds: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)
    changes_later: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Scope:
    parent: "_Scope | None"
    later: bool
    is_class: bool = False
    names: Names = field(default_factory=Names)
    declared_global: set[str] = field(default_factory=set)


def names_of(statement: ast.stmt) -> Names:
    """Walks with a stack of its own: a reply can nest deeper than Python recurses."""
    scopes = [_Scope(None, later=False)]
    pending: list[tuple[ast.AST, _Scope]] = [(statement, scopes[0])]
    while pending:
        node, scope = pending.pop()
        _note(node, scope)
        inside = _inside(node)
        if inside is None:
            pending.extend((child, scope) for child in ast.iter_child_nodes(node))
            continue
        later = scope.later or isinstance(node, _FUNCTIONS)
        inner = _Scope(scope, later, is_class=isinstance(node, ast.ClassDef))
        scopes.append(inner)
        if isinstance(node, _FUNCTIONS):
            parameters = ast.iter_child_nodes(node.args)
            inner.names.binds.update(each.arg for each in parameters if isinstance(each, ast.arg))
        own = set(map(id, inside))
        for child in ast.iter_child_nodes(node):
            pending.append((child, inner if id(child) in own else scope))
    for scope in reversed(scopes):
        _pass_outwards(scope)
    return scopes[0].names


def _inside(node: ast.AST) -> list[ast.AST] | None:
    """The children that have the node's own scope; None if it makes no scope."""
    if isinstance(node, ast.Lambda):
        return [node.body]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [*node.body]
    if isinstance(node, _COMPREHENSIONS):
        return list(ast.iter_child_nodes(node))
    return None


def _note(node: ast.AST, scope: _Scope) -> None:
    names = scope.names
    match node:
        case ast.Name(id=name, ctx=context):
            (names.reads if isinstance(context, ast.Load) else names.binds).add(name)
        case ast.Call(func=ast.Name(id=name)):
            names.calls.add(name)
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            names.changes.update(_roots(node))
        case ast.Expr(value=ast.Call(func=function, args=arguments)):
            # A call whose value is unused is there to change its object or its arguments.
            if not (isinstance(function, ast.Name) and function.id == "print"):
                owner = [function] if isinstance(function, ast.Attribute) else []
                names.changes.update(_roots(*owner, *arguments))
        case ast.AugAssign(target=ast.Name(id=name)):
            names.reads.add(name)
        case ast.comprehension(iter=source):
            # In `[x for x in x]` the last x is the outer one.
            if scope.parent and isinstance(source, ast.Name):
                scope.parent.names.reads.add(source.id)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            names.binds.add(node.name)
            registries = (each for each in node.decorator_list if not isinstance(each, ast.Name))
            names.changes.update(_roots(*registries))
        case ast.alias(name=name, asname=alias):
            names.binds.add(alias or name.partition(".")[0])
        case ast.Global(names=declared):
            scope.declared_global.update(declared)
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            names.binds.add(name)
        case ast.Assert():
            names.calls.add("assert")


def _roots(*nodes: ast.AST) -> list[str]:
    """The `a` of each `a.b[c].d()`."""
    roots = []
    for node in nodes:
        while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
            node = node.func if isinstance(node, ast.Call) else node.value
        if isinstance(node, ast.Name):
            roots.append(node.id)
    return roots


def _pass_outwards(scope: _Scope) -> None:
    if scope.parent is None:
        return
    inner, outer = scope.names, scope.parent.names
    local = set() if scope.is_class else inner.binds - scope.declared_global
    changes = (inner.changes - local) | (inner.binds & scope.declared_global)
    outer.reads_later.update(inner.reads_later - local)
    outer.changes_later.update(inner.changes_later - local)
    if scope.later:
        outer.reads_later.update(inner.reads - local)
        outer.changes_later.update(changes)
    else:
        outer.reads.update(inner.reads - local)
        outer.calls.update(inner.calls - local)
        outer.changes.update(changes)
