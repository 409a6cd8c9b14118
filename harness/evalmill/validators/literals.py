"""Reading values and calls out of a prompt's prose. Nothing is evaluated."""

import ast
import re
from types import EllipsisType
from typing import Any

from evalmill.languages.python.syntax import parse

_LONGEST = 2000
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_CONTAINERS = {"set": set, "frozenset": frozenset, "tuple": tuple, "list": list}
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_BRACKET = re.compile(rf"{_STRING}|[()\[\]{{}}]")
_ATOM = re.compile(rf"[bru]?(?:{_STRING})|-?\d++(?:\.\d++)?(?:e-?\d++)?|\w++")
_WORKING = re.compile(r"[-+*/()\d. ]++= *+")
# What may follow a value: a comment, an aside, or the end of the sentence.
_ENDS = re.compile(r"[.,;`]*+[ \t]*+(?:$|#|\([a-z]|because\b|since\b)|[.,;] [a-zA-Z]", re.MULTILINE)


def expression(text: str) -> ast.expr | None:
    tree = parse(f"({text}\n)") if len(text) <= _LONGEST else None
    if tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr):
        return tree.body[0].value
    return None


def value_of(node: ast.expr | None) -> Any:
    """Raises ValueError unless it is plain data."""
    try:
        match node:
            case None | ast.Constant(value=EllipsisType()):
                raise ValueError("not a value")
            case ast.Name(id=word) if word.lower() in _WORDS:
                return _WORDS[word.lower()]
            case ast.Call(func=ast.Name(id=name), args=[items], keywords=[]) if name in _CONTAINERS:
                return _CONTAINERS[name](value_of(items))
            case ast.List(elts=items):
                return list(map(value_of, items))
            case ast.Tuple(elts=items):
                return tuple(map(value_of, items))
        return ast.literal_eval(node)
    except (TypeError, RecursionError, OverflowError) as error:
        raise ValueError("not a value") from error


def bracket_end(text: str, start: int) -> int:
    """Just past the bracket that closes the one at `start`. Raises ValueError if none does."""
    depth = 0
    for token in _BRACKET.finditer(text, start, start + _LONGEST):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return token.end()
    raise ValueError("not closed")


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""
    end = start
    if atom := _ATOM.match(text, start, start + _LONGEST):
        end = atom.end()
    if text[end : end + 1] in ("(", "[", "{") and (not atom or atom[0] in _CONTAINERS):
        end = bracket_end(text, end)
    if end == start:
        raise ValueError("not a value")
    return value_of(expression(text[start:end])), end


def result_at(text: str, start: int) -> Any:
    """A value that ends its sentence, after any working such as `19 - 5 - 6 = `."""
    if working := _WORKING.match(text, start, start + _LONGEST):
        start = working.end()
    value, end = value_at(text, start)
    if not _ENDS.match(text, end):
        raise ValueError("only a part of the result")
    return value
