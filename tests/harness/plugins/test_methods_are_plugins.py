"""The built-in methods do nothing that another package's plugin could not."""

import ast
import importlib
import inspect
import sys

import pytest

import evalmill
from evalmill.plugins import registry

METHODS = [
    *(("strategies", name) for name in ("conversation", "reflection", "trace")),
    ("validators", "own-tests"),
    *(("selectors", name) for name in registry.names("selectors")),
]
# These only read or write text, or wait for several things: a plugin could bring its own.
PLAIN = {
    *("concurrency", "hashing", "wording", "settings", "languages.quoting"),
    *("validators.asserting", "validators.written"),
}


def reaches_inside(module):
    """What it uses that is neither public nor plain. Another method's module is checked too."""
    public = [getattr(each, name) for each in (evalmill, evalmill.repair) for name in each.__all__]
    methods = {registry.load(*each).__module__ for each in METHODS}
    found = []
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        match node:
            case ast.Import(names=names):
                found += [each.name for each in names if each.name.startswith("evalmill")]
            case ast.ImportFrom(module=path, names=names) if path.startswith("evalmill"):
                if path not in methods and path.removeprefix("evalmill.") not in PLAIN:
                    values = vars(importlib.import_module(path))
                    found += [each.name for each in names if values[each.name] not in public]
            case ast.Attribute(value=owner, attr=name) if name.startswith("_"):
                found += [name] * (ast.unparse(owner) != "self")
    return found


@pytest.mark.parametrize(("group", "name"), METHODS)
def test_a_method_uses_only_the_public_toolbox_and_public_names(group, name):
    assert reaches_inside(sys.modules[registry.load(group, name).__module__]) == []


def test_the_check_sees_what_older_parts_reach():
    found = reaches_inside(importlib.import_module("evalmill.validators.named"))
    assert {"Scope", "_built_in"} <= set(found)
