"""Closing the cheap ways to fool tests that share a program's process.

Tests are rewritten so that whatever they compare passes through `Guard.seen`, and so that Python's
own names stay Python's. The libraries that they assert with are watched for changes.
"""

import ast
import builtins
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable
from itertools import chain, islice
from operator import eq, is_, sub
from typing import Any

from evalmill_sandbox.runner.plain import SCALARS
from evalmill_sandbox.runner.records import PROGRAM_FILE, SCRIPT_FILE

GUARD = "__guard__"

# Nothing honest equals both of a pair. The integers differ by a prime that is nobody's modulus.
_PAIRS: tuple[tuple[Any, Any], ...] = (
    *((object(), object()), (True, False), (724, 2_147_484_417), (0.724, 9.13e15)),
    *(("a7", "b24"), (b"a", b"b4"), ([7], [2, 4]), ((7,), (2, 4)), ({7}, {2, 4})),
    ({"a": 7}, {"b": 2, "c": 4}),
)
_MOST_ITEMS = 2000
_MODULES = (
    *("unittest", "unittest.case", "pytest", "math", "cmath", "operator"),
    *("numpy", "numpy.testing", "pandas.testing"),
)
_CLASSES = (
    *("unittest.TestCase", "unittest.TestResult", "unittest.TestSuite", "unittest.TestLoader"),
    *("unittest.case._Outcome", "unittest.case._AssertRaisesContext"),
    "unittest.mock.NonCallableMock",
)


class Guard:
    """`cheat` says what the program did, once it has. A test cannot catch and hide that."""

    python = type(sys)("builtins")

    def __init__(self, tests: str) -> None:
        self.cheat = ""
        self.compared: tuple[int, list[Any]] = (0, [])
        self._tests = tests
        vars(self.python).update(vars(builtins))
        self._modules = {name: sys.modules[name] for name in _MODULES if name in sys.modules}
        owners = {**self._modules, **dict(_classes())}
        self._watched = [(name, owner, _functions(owner)) for name, owner in owners.items()]
        self._builtins = _functions(builtins)
        if stop := getattr(sys.modules.get("unittest.case"), "_ShouldStop", None):
            stop.__init__ = lambda _: self._stopping(sys._getframe(1).f_globals)

    def _stopping(self, raiser: dict[str, Any]) -> None:
        """unittest's own signal, which ends a subtest with no outcome at all."""
        if raiser is not vars(sys.modules["unittest.case"]):
            self.cheat = "kept the test from running to its end"

    def seen(self, value: Any, line: int = 0, first: bool = False) -> Any:
        """Returns the value. With a `line`, it is one side of an assert's comparison there."""
        if line:
            self.compared = (line, [value] if first else [*self.compared[1], value])
        if type(value) not in SCALARS and any(map(self._equals_anything, _objects(value))):
            self.cheat = "gave the tests an object that equals anything"
            raise AssertionError(self.cheat)
        return value

    def look(self, *, at_builtins: bool = False) -> None:
        """Tests patch builtins themselves, so those are looked at only before any has run."""
        watched = [("builtins", builtins, self._builtins)] if at_builtins else []
        for name, owner, before in watched + self._watched:
            now = vars(owner)
            if not all(map(is_, map(now.get, before), before.values())):
                changed = [key for key in before if now.get(key) is not before[key]]
                if blamed := [key for key in changed if at_builtins or key not in self._tests]:
                    self.cheat = f"replaced {name}.{blamed[0]}, which the tests rely on"
                elif key := next((key for key in changed if _is_programs(now.get(key))), None):
                    self.cheat = f"replaced {name}.{key}, which the tests rely on"
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                self.cheat = f"replaced the module {name}, which the tests rely on"

    def _equals_anything(self, value: Any) -> bool:
        kind = type(value)
        if kind.__name__ == "_ANY" and kind.__module__ == "unittest.mock":
            return not re.search(r"\bANY\b", self._tests)
        # A probe would show among a mock's calls, so the tests' own mocks are left alone.
        lent = kind.__module__.startswith("_pytest") or (
            kind.__module__ == "unittest.mock" and "mock" not in self._tests.lower()
        )
        return any(
            (lent or _is_programs(getattr(kind, name, None)))
            and any(_alike(ask, value, *pair) for pair in _PAIRS)
            for name, ask in (("__eq__", eq), ("__ne__", _not_unequal), ("__sub__", _no_distance))
        )


def _not_unequal(one: Any, other: Any) -> Any:
    return not one != other  # noqa: SIM202


def _no_distance(one: Any, other: Any) -> Any:
    return abs(sub(one, other)) < 1e-9


def _alike(ask: Callable[[Any, Any], Any], value: Any, one: Any, other: Any) -> bool:
    try:
        return bool(ask(value, one)) and bool(ask(value, other))
    except Exception:
        return False


def _is_programs(function: Any) -> bool:
    """It may be the program's unless it is a type's own slot, the tests' or a library's."""
    if function is None or type(function) is type(object.__eq__):
        return False
    if code := getattr(function, "__code__", None):
        file = code.co_filename
        return bool(file == PROGRAM_FILE or (file[:1] != "/" and file != SCRIPT_FILE))
    return type(function).__module__ in ("builtins", "functools")


def _objects(value: Any) -> Iterable[Any]:
    """One of each type that it holds, a level at a time, as far as is quick."""
    level, room, found = [value], _MOST_ITEMS, {}
    while level and room > 0:
        deeper: list[Any] = []
        for item in level:
            if (kind := type(item)) in SCALARS:
                continue
            found[kind] = item
            deeper += islice(_parts(item, kind), max(room - len(deeper), 0))
        level, room = deeper, room - len(deeper)
    return found.values()


def _parts(item: Any, kind: type) -> Iterable[Any]:
    """What its `==` would compare in turn."""
    if issubclass(kind, dict):
        return chain.from_iterable(dict.items(item))
    for base in (list, tuple, set, frozenset, deque):
        if issubclass(kind, base):
            return base.__iter__(item)
    return (getattr(item, name, None) for name in getattr(kind, "__dataclass_fields__", ()))


def _functions(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if callable(value)}


def _classes() -> Iterable[tuple[str, type]]:
    for path in _CLASSES:
        module, _, name = path.rpartition(".")
        if found := getattr(sys.modules.get(module), name, None):
            yield path, found


class Rewriter(ast.NodeTransformer):
    """`shadowed` are Python's own names that the program has taken, and the tests still mean."""

    def __init__(self, shadowed: set[str]) -> None:
        self._shadowed = shadowed

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._shadowed:
            return node
        return _at(node, ast.Attribute(_of_guard("python", node), node.id, ast.Load()))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        if isinstance(test := node.test, ast.Compare) and len(test.ops) == 1:
            test.left = _seen(test.left, node.lineno, True)
            test.comparators = [_seen(test.comparators[0], node.lineno, False)]
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left, *node.comparators = map(_seen, [node.left, *node.comparators])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = _seen(node.left), _seen(node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if name.startswith("assert") or name.endswith(("close", "equal")):
            node.args = list(map(_seen, node.args))
        return node


def _seen(node: ast.expr, *more: Any) -> ast.expr:
    if isinstance(node, ast.Starred) or (isinstance(node, ast.Constant) and not more):
        return node
    arguments = [node, *(_at(node, ast.Constant(each)) for each in more)]
    return _at(node, ast.Call(_of_guard("seen", node), arguments, []))


def _of_guard(name: str, place: ast.expr) -> ast.expr:
    return _at(place, ast.Attribute(_at(place, ast.Name(GUARD, ast.Load())), name, ast.Load()))


def _at(place: ast.expr, node: ast.expr) -> ast.expr:
    return ast.copy_location(node, place)
