"""The tests in a model's reply. They are read here, and run only in a sandbox."""

import ast
import builtins
import contextlib
import functools
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalmill.languages.python.names import Names, names_of
from evalmill.languages.python.syntax import parse
from evalmill.validators.examples import find_examples
from evalmill.validators.literals import bracket_end, result_at, value_of
from evalmill_sandbox.runner.plain import TooDeep, is_plain

# A small model may repeat itself up to its token limit.
_LONGEST_REPLY, _MOST_LINES, _MOST_SETUP = 20_000, 1000, 20
_LONGEST_TEST, _LONGEST_OUTPUT = 3000, 1000
_BULLET = re.compile(r"^(?:(?:[-*]|\d+[.)]|>>>) +)?`?(?=assert\b)(.*?)(?:`[^`'\"\n]*)?$", re.M)
_COMMENT = re.compile(r" *+# *+(?:(?:expected|output|should|returns?|prints?|be)\b:? *+)*", re.I)
_DEFINED = re.compile(r"\b(?:def|class|import|as) +(\w+)")
_HEADING = r"^[ #*\d.-]*+(?:(?:sample|expected|standard) )?{}(?: \d+)?[ *]*+(?::[ *]*+|$)\s*+"
_BLOCK = (
    r"(?:```[^\n`]*+\n((?:(?! *```)[^\n]*\n){{0,200}}) *```"
    r"|`([^`\n]++)`"
    r"|((?:(?!```|{})[^\n]++(?:\n|\Z)){{1,200}}))"
)
_ANY_HEADING = _HEADING.format("(?:input|output|explanation|test(?: case)?)")
_PAIR = re.compile(
    r"\s*+".join(
        _HEADING.format(word) + _BLOCK.format(_ANY_HEADING) for word in ("input", "output")
    ),
    re.IGNORECASE | re.MULTILINE,
)
_UNITTEST = {
    "assertEqual": "({0}) == ({1})",
    "assertListEqual": "({0}) == ({1})",
    "assertNotEqual": "({0}) != ({1})",
    "assertAlmostEqual": "({0}) == ({1})",
    "assertIn": "({0}) in ({1})",
    "assertTrue": "{0}",
    "assertFalse": "not ({0})",
    "assertIsNone": "({0}) is None",
}


@dataclass(frozen=True)
class WrittenTest:
    """`source` is code that ends in an assert, or a script's input with its `output`.

    `inputs` are what it gives the program, where they are written out.
    """

    source: str
    inputs: tuple[Any, ...]
    output: str = ""


@functools.lru_cache(maxsize=256)
def find_pairs(reply: str) -> tuple[WrittenTest, ...]:
    """`Input:` and `Output:`, each with a block or some lines. An input's first output counts."""
    found: dict[str, WrittenTest] = {}
    for pair in _PAIR.finditer(_start_of(reply)):
        given, wanted = ("".join(filter(None, pair.groups()[at : at + 3])) for at in (0, 3))
        given, wanted = textwrap.dedent(given).rstrip() + "\n", wanted.strip()
        if len(given) <= _LONGEST_TEST and 0 < len(wanted) <= _LONGEST_OUTPUT:
            found.setdefault(given, WrittenTest(given, (given,), wanted))
    return tuple(found.values())


@functools.lru_cache(maxsize=256)
def find_asserts(reply: str, prompt: str, entry_point: str) -> tuple[WrittenTest, ...]:
    """Each assert with the statements that it needs. Failing those, examples in any form."""
    reply = _BULLET.sub(r"\1", _start_of(reply).expandtabs(4))
    if tests := _tests(reply, prompt, entry_point):
        return tests
    examples = find_examples(reply, entry_point)
    lines = [f"assert {each.source} == {each.expected!r}" for each in examples]
    return _tests("\n".join([*_printed(reply), *lines]), prompt, entry_point)


def _start_of(reply: str) -> str:
    """Whole lines, since a part of one may be another test."""
    lines = reply[:_LONGEST_REPLY].replace("\r\n", "\n").split("\n")
    return "\n".join(lines[: min(len(lines) - (len(reply) > _LONGEST_REPLY), _MOST_LINES)])


def _printed(reply: str) -> Iterator[str]:
    """`print(f(1))  # Output: 2` as an assert."""
    for call in re.finditer(r"^ *+print(?=\()", reply, re.MULTILINE):
        with contextlib.suppress(ValueError):
            end = bracket_end(reply, call.end())
            if comment := _COMMENT.match(reply, end):
                yield f"assert {reply[call.end() : end]} == {result_at(reply, comment.end())!r}"


def _tests(text: str, prompt: str, entry_point: str) -> tuple[WrittenTest, ...]:
    # The reply may hold a solution too, and that must not stand in for the candidate.
    theirs = {entry_point, "candidate", "Solution"}
    known = {*theirs, *dir(builtins), "math", *_DEFINED.findall(prompt)}
    found: dict[str, WrittenTest] = {}
    earlier: list[tuple[ast.stmt, Names]] = []
    for statement in _statements(text, theirs):
        names = names_of(statement)
        if names.binds & theirs or _defines(statement, theirs) or _lacks(statement, prompt):
            continue
        if not _asserts(statement):
            earlier = [*earlier[-100:], (statement, names)]
            continue
        test, needed = _with_setup(statement, names, earlier)
        calls = [each for each in ast.walk(test) if _calls(each, entry_point)]
        # One with a name that nobody defines would fail every program.
        if calls and (needed <= known or not entry_point):
            with contextlib.suppress(RecursionError, ValueError):
                if len(source := ast.unparse(test)) <= _LONGEST_TEST:
                    found.setdefault(source, WrittenTest(source, tuple(_inputs(test, calls))))
    return tuple(found.values())


def _statements(text: str, theirs: set[str]) -> Iterator[ast.stmt]:
    """Those that parse, among prose and fences. A test function gives those of its body."""
    lines, start = text.split("\n"), 0
    while start < len(lines):
        end = _block_end(lines, start)
        tree = parse(textwrap.dedent("\n".join(lines[start:end])))
        if tree is None:
            tree, end = parse(lines[start].strip()), start + 1
        match tree.body if tree else []:
            case [ast.FunctionDef() | ast.ClassDef() as found] if _asserts(found) and not _defines(
                found, theirs
            ):
                end = start + 1
            case [ast.If()] if "__main__" in lines[start]:
                end = start + 1
            case body:
                yield from map(_as_assert, body)
        start = end


def _block_end(lines: list[str], start: int) -> int:
    """Past the lines that are indented under this one, or close its brackets."""
    depth = len(lines[start]) - len(text := lines[start].lstrip())
    end = start + 1
    while text and end < min(len(lines), start + 100):
        rest = lines[end].lstrip()
        goes_on = rest.startswith((")", "]", "}", "else:", "elif ", "except", "finally:"))
        if rest and len(lines[end]) - len(rest) < depth + (not goes_on):
            break
        end += 1
    return end


def _as_assert(statement: ast.stmt) -> ast.stmt:
    """Without its message, so that two which differ only in that are one."""
    match statement:
        case ast.Assert(test=ast.Tuple(elts=[test, *_]) | test):
            return ast.Assert(test)
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name), args=sides)) if (
            name in _UNITTEST
        ):
            with contextlib.suppress(IndexError, RecursionError, ValueError):
                if tree := parse("assert " + _UNITTEST[name].format(*map(ast.unparse, sides))):
                    return tree.body[0]
    return statement


def _with_setup(
    test: ast.stmt, own: Names, earlier: list[tuple[ast.stmt, Names]]
) -> tuple[ast.Module, set[str]]:
    """After the latest statements that set or change its names. Also gives those still unset."""
    kept, needed = [test], (own.reads | own.reads_later) - own.binds
    for statement, names in reversed(earlier):
        if (names.binds | names.changes) & needed:
            if len(kept) > _MOST_SETUP:
                break
            kept.insert(0, statement)
            reads = names.reads | (names.reads_later - names.binds)
            is_simple = isinstance(statement, ast.Assign | ast.AugAssign)
            needed = (needed - names.binds) | (reads if is_simple else reads - names.binds)
    return ast.Module(kept, []), needed


def _inputs(test: ast.Module, calls: list[Any]) -> Iterator[tuple[Any, ...]]:
    values = {
        target.id: each.value
        for each in test.body
        if isinstance(each, ast.Assign)
        for target in each.targets
        if isinstance(target, ast.Name)
    }
    for call in calls:
        given = [values.get(each.id) if isinstance(each, ast.Name) else each for each in call.args]
        with contextlib.suppress(ValueError, TooDeep):
            arguments = tuple(map(value_of, given))
            if not call.keywords and is_plain(arguments, sys.maxsize):
                yield arguments


def _asserts(node: ast.AST) -> bool:
    return any(
        isinstance(each, ast.Assert) or getattr(each, "attr", None) in _UNITTEST
        for each in ast.walk(node)
    )


def _calls(node: ast.AST, entry_point: str) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in (entry_point, "candidate") or not entry_point
    return False


def _defines(node: ast.AST, names: set[str]) -> bool:
    definitions = (e for e in ast.walk(node) if isinstance(e, ast.FunctionDef | ast.ClassDef))
    return any(each.name in names for each in definitions)


def _lacks(statement: ast.stmt, prompt: str) -> bool:
    """It imports what the sandbox may not have, such as pytest or a module for the solution."""
    match statement:
        case ast.Import(names=[ast.alias(name=module), *_]) | ast.ImportFrom(module=str(module)):
            package = module.partition(".")[0]
            is_used = re.search(rf"\b(?:import|from) {re.escape(package)}\b", prompt)
            return package not in sys.stdlib_module_names and not is_used
    return False
