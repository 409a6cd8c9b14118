"""The examples in a prompt, in the forms that people write them.

An example that is misread fails a right answer, so whatever is in doubt is left out.
"""

import ast
import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalmill.languages.python.syntax import parse
from evalmill.validators.literals import bracket_end, expression, result_at, value_at, value_of

_STATEMENT = re.compile(r"^[ \t]*+(>>>|assert\b)[ \t]*+(.++)(?=\n?[ \t]*+(.*+))", re.MULTILINE)
_MORE_OUTPUT = re.compile(r"""\n[ \t]*+(?:-?\d[\d.]*+$|[\[({]|'(?!'')|"(?!""))""", re.MULTILINE)
_GIVES = re.compile(
    r"[ \t`]*+(?:#[ \t]*+)?(?:==>|=>|-->|->|➞|→|⇒|==|(?P<weak>=)"
    r"|(?:should |must |will )?(?:returns?|be|gives?)\b:?)[ \t`]*+"
)
_HEADING = re.compile(r"^[ \t]*+(?:for )?examples?:?[ \t]*+$", re.MULTILINE | re.IGNORECASE)
_INPUT = re.compile(r"^[ \t]*+(?:Input[ \t]*+:|[Ff]or (?=\w++ *+=))\s*+", re.MULTILINE)
_NAME = re.compile(r"(\w++)[ \t]*+[=:][ \t]*+")
_BETWEEN = re.compile(r"\s*+(?:,\s*+)?(?:and )?")
_OUTPUT = re.compile(r"Output[ \t]*+:\s*+|[^\n=]{0,60}?the (?:output|result) should be:?[ \t]*+")
_WRAPPERS = frozenset(["abs", "bool", "len", "list", "math", "round", "set", "sorted", "tuple"])


@dataclass(frozen=True)
class Example:
    """A prompt's example: `source` gives `expected`. `arguments` is set if it is a plain call."""

    source: str
    expected: Any
    arguments: tuple[Any, ...] | None = None


@functools.lru_cache(maxsize=1024)
def find_examples(prompt: str, entry_point: str) -> tuple[Example, ...]:
    if not entry_point:
        return ()
    prompt = prompt.replace("\r\n", "\n")
    found: dict[str, Example] = {}
    prose = _STATEMENT.sub(_without_comparison, prompt)
    for form, text in (_statements, prompt), (_calls, prose), (_inputs_and_outputs, prose):
        for example in form(text, entry_point):
            found.setdefault(example.source, example)
    return tuple(found.values())


def _without_comparison(statement: re.Match[str]) -> str:
    """Python's `==` is no arrow: the doctest may go on to say False."""
    return "" if isinstance(expression(statement[2]), ast.Compare) else statement[0]


def _statements(prompt: str, entry_point: str) -> Iterator[Example]:
    """Doctests and asserts."""
    for statement in _STATEMENT.finditer(prompt):
        opening, text, following = statement.groups()
        node = expression(text)
        if opening == "assert" and isinstance(node, ast.Tuple) and node.elts:
            node = node.elts[0]
        with contextlib.suppress(ValueError):
            match node:
                case None:
                    pass
                case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]) if (
                    opening == "assert" or following.strip() != "False"
                ):
                    yield _example(left, value_of(right), entry_point)
                case _ if opening == "assert":
                    yield _example(ast.Call(ast.Name("bool"), [node], []), True, entry_point)
                # One with no output may only show how to call the function, so it is left out.
                case _ if not following.startswith(('"""', "'''")):
                    # Several lines of output were printed, not returned.
                    if expression(following) and _MORE_OUTPUT.match(prompt, statement.end(3)):
                        continue
                    yield _example(node, result_at(prompt, statement.start(3)), entry_point)


def _calls(prompt: str, entry_point: str) -> Iterator[Example]:
    """`f(1) => 2`, `f(1) should return 2.` and the like."""
    headings = [heading.end() for heading in _HEADING.finditer(prompt)]
    for call in re.finditer(rf"(?<![\w.(]){re.escape(entry_point)} ?\(", prompt):
        with contextlib.suppress(ValueError):
            end = bracket_end(prompt, call.end() - 1)
            gives = _GIVES.match(prompt, end)
            # Above the examples, `f(1) = 3` may define a sequence that the function lists.
            if not gives or (gives["weak"] and headings and end < headings[-1]):
                continue
            if re.search(r"(?:[-+*/,]|\bnot|\bdef) *\Z", _line_before(prompt, call.start())):
                continue
            node = expression(prompt[call.start() : end])
            yield _example(node, result_at(prompt, gives.end()), entry_point)


def _line_before(prompt: str, position: int) -> str:
    """Without a list's bullet."""
    return prompt[max(0, position - 200) : position].rpartition("\n")[2].lstrip(" \t*-")


def _inputs_and_outputs(prompt: str, entry_point: str) -> Iterator[Example]:
    """`Input: n = 1` with `Output: 2`, and `For n = 1 the output should be 2`."""
    parameters = _parameters(prompt, entry_point)
    for opening in _INPUT.finditer(prompt) if parameters else ():
        with contextlib.suppress(ValueError):
            position, given = opening.end(), {}
            for parameter in parameters:
                name = _NAME.match(prompt, position)
                value, position = value_at(prompt, name.end() if name else position)
                given[name[1] if name and name[1] in parameters else parameter] = value
                if between := _BETWEEN.match(prompt, position):
                    position = between.end()
            if len(given) == len(parameters) and (output := _OUTPUT.match(prompt, position)):
                node = expression(f"{entry_point}({', '.join(repr(given[p]) for p in parameters)})")
                yield _example(node, result_at(prompt, output.end()), entry_point)


def _parameters(prompt: str, entry_point: str) -> list[str]:
    for header in re.finditer(rf"\bdef {re.escape(entry_point)} ?\(", prompt):
        with contextlib.suppress(ValueError):
            tree = parse(prompt[header.start() : bracket_end(prompt, header.end() - 1)] + ": 0")
            if tree and isinstance(function := tree.body[0], ast.FunctionDef):
                return [each.arg for each in function.args.posonlyargs + function.args.args]
    return []


def _example(node: ast.expr | None, expected: Any, entry_point: str) -> Example:
    """Raises ValueError unless it calls the entry point, and needs no variable to do so."""
    match node:
        case None:
            raise ValueError("not an expression")
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name == entry_point:
            with contextlib.suppress(ValueError):
                values = tuple(map(value_of, arguments))
                return Example(f"{name}({', '.join(map(repr, values))})", expected, values)
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    if entry_point not in names or not names <= _WRAPPERS | {entry_point}:
        raise ValueError("not an example of the entry point")
    return Example(ast.unparse(node), expected)
