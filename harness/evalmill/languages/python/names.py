"""Which global names a top-level statement reads and changes."""

import ast
from dataclasses import dataclass, field
from typing import Any

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = frozenset((*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef))
_NOTED = frozenset(
    (ast.Call, ast.Attribute, ast.Subscript, ast.Expr, ast.AugAssign, ast.comprehension)
) | {ast.alias, ast.Global, ast.ExceptHandler, ast.MatchAs, ast.Assert}
_NAMELESS = ("ctx", "op", "ops", "attr", "type_comment")
# By type, since `ast.iter_child_nodes` would take half of the time that finding the code does.
_FIELDS: dict[type, tuple[str, ...]] = {
    kind: tuple(name for name in kind._fields if name not in _NAMELESS)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST) and kind is not ast.Constant
}


@dataclass(slots=True)
class Names:
    """What happens when the statement runs, and `later`, when a function in it is called."""

    binds: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)
    changes_later: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Scope:
    parent: "_Scope | None"
    later: bool
    nodes: list[Any]
    is_class: bool = False
    names: Names = field(default_factory=Names)
    declared_global: set[str] = field(default_factory=set)


def names_of(statement: ast.stmt) -> Names:
    """Walks lists that grow meanwhile: a reply can nest deeper than Python recurses."""
    scopes = [_Scope(None, False, [statement])]
    for scope in scopes:
        nodes, reads, binds = scope.nodes, scope.names.reads, scope.names.binds
        for node in nodes:
            kind = type(node)
            if kind is ast.Name:
                (reads if type(node.ctx) is ast.Load else binds).add(node.id)
            elif kind in _SCOPES:
                scopes.append(_enter(node, scope))
            elif kind in _FIELDS:
                if kind in _NOTED:
                    _note(node, scope)
                for name in _FIELDS[kind]:
                    if type(child := getattr(node, name)) is list:
                        nodes += child
                    else:
                        nodes.append(child)
    for scope in reversed(scopes):
        _pass_outwards(scope)
    return scopes[0].names


def _enter(node: Any, outer: _Scope) -> _Scope:
    """The node's own scope. Its decorators, defaults and bases are left to the outer one."""
    if isinstance(node, _COMPREHENSIONS):
        return _Scope(outer, outer.later, list(ast.iter_child_nodes(node)))
    for name in _FIELDS[type(node)]:
        if name != "body":
            outer.nodes += child if type(child := getattr(node, name)) is list else [child]
    if not isinstance(node, ast.Lambda):
        outer.names.binds.add(node.name)
        registries = (each for each in node.decorator_list if not isinstance(each, ast.Name))
        outer.names.changes.update(_roots(*registries))
    if isinstance(node, ast.ClassDef):
        return _Scope(outer, outer.later, [*node.body], is_class=True)
    inner = _Scope(outer, True, [node.body] if isinstance(node, ast.Lambda) else [*node.body])
    parameters = ast.iter_child_nodes(node.args)
    inner.names.binds.update(each.arg for each in parameters if isinstance(each, ast.arg))
    return inner


def _note(node: ast.AST, scope: _Scope) -> None:
    """For the types in `_NOTED`."""
    names = scope.names
    match node:
        case ast.Call():
            if isinstance(node.func, ast.Name):
                names.calls.add(node.func.id)
        case ast.Attribute() | ast.Subscript():
            if not isinstance(node.ctx, ast.Load):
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
