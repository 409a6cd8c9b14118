"""The code that decides a grade, as a hash of each definition, wherever it is kept.

It follows every name from the grader and the sandbox's supervisor. Comments, docstrings,
annotations, layout and the module that a definition is in do not count. After a change:

    python -m tests.release.rules --same      # no reply can get another grade or reason
    python -m tests.release.rules             # one can, and you have raised the version
"""

import ast
import functools
import hashlib
import importlib.util
import sys
from importlib.metadata import distribution
from pathlib import Path

from evalmill import languages
from evalmill.grading.grader import RULES
from evalmill_sandbox.runner import DRIVERS

RECORD = Path(__file__).with_name("rules.txt")
_LANGUAGES = distribution("evalmill").entry_points.select(group="evalmill.languages")
_SETUP = Path(languages.__file__).with_name("setup")
_ROOTS = [
    ("evalmill.grading.grader", "Grader"),
    ("evalmill_sandbox.runner.supervisor", "main"),
    # The supervisor finds these by name.
    *((f"evalmill_sandbox.runner.{driver}", "load") for driver in DRIVERS),
    # And the grader finds these by their entry points.
    *((point.module, point.attr) for point in _LANGUAGES),
]
# It keeps verdicts, and decides none.
_NO_RULE = {"GradingCache"}
_UNCOUNTED = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}


def read_source(module):
    """None if there is no such module of ours."""
    try:
        spec = module.startswith("evalmill") and importlib.util.find_spec(module)
    except ModuleNotFoundError:
        return None
    return Path(spec.origin).read_text() if spec else None


def _shape(node):
    """The same on every version of Python, which `ast.dump` is not."""
    if isinstance(node, list):
        return [_shape(each) for each in node if not _is_comment(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = {key: value for key, value in ast.iter_fields(node) if key not in _UNCOUNTED}
    return type(node).__name__, {k: _shape(v) for k, v in fields.items() if v not in (None, [])}


def _is_comment(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)


def _names_used(node):
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        yield node.value.id, node.attr
    elif isinstance(node, ast.Name):
        yield node.id, None
    else:
        for child in ast.iter_child_nodes(node):
            yield from _names_used(child)


def rule_lines(read=read_source):
    @functools.cache
    def contents(module):
        tree, defined = ast.parse(read(module) or ""), {}
        for node in tree.body:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            bound = [each.id for t in targets if t for each in ast.walk(t) if hasattr(each, "id")]
            for name in bound or [getattr(node, "name", None)]:
                defined.setdefault(name, []).append(node)
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        return defined, {a.asname or a.name: (i.module, a.name) for i in imports for a in i.names}

    found = {}

    def visit(module, name, attribute=None):
        defined, imported = contents(module)
        if name in defined and name not in _NO_RULE:
            if (module, name) not in found:
                found[module, name] = repr(_shape(defined[name]))
                for used in (pair for node in defined[name] for pair in _names_used(node)):
                    visit(module, *used)
        elif name in imported and read(inner := ".".join(imported[name])) is not None:
            # A module that is passed around whole, as a test kind is, offers all its names.
            offered = [attribute] if attribute else [n for part in contents(inner) for n in part]
            for each in filter(None, offered):
                visit(inner, each)
        elif name in imported:
            visit(*imported[name], attribute)

    for root in _ROOTS:
        visit(*root)
        assert root in found, f"{root} has moved: name its new place in _ROOTS"
    found |= {("", path.relative_to(_SETUP)): path.read_text() for path in _SETUP.glob("*/*")}
    return sorted(
        f"{name} {hashlib.sha256(shape.encode()).hexdigest()[:12]}"
        for (_, name), shape in found.items()
    )


def recorded():
    version, *lines = RECORD.read_text().splitlines()
    return version, lines


if __name__ == "__main__":
    if recorded()[0] == RULES and "--same" not in sys.argv:
        sys.exit("Raise the version in grading/grader.py or runner/__init__.py, or pass --same.")
    RECORD.write_text("\n".join([RULES, *rule_lines(), ""]))
