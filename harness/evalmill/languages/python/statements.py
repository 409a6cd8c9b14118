"""A block's top-level statements. A broken one or a line of prose spoils only itself."""

import ast
import keyword
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from evalmill.languages.python.literals import mask
from evalmill.languages.python.names import Names, names_of
from evalmill.languages.python.syntax import parse

_DEFINES = re.compile(r"(?:@.*+\n\s*+)*(?:(?:async[ \t]++)?def|class)[ \t]++(\w++)(?! \w)")
_ASSIGNS = re.compile(r"(\w++)(?:\[.{0,80}?\]|:[^=\n]{1,80}+)?[ \t]*+=(?!=)")
_IMPORTS = re.compile(r"from[ \t]++[\w.]++[ \t]++import\b|import(?:[ \t]++[\w.]++)?[ \t]*+(?:,|$)")
_NEVER_IN_BRACKETS = re.compile(r"(?:def|class|import)[ \t]")
_COMPOUND = re.compile(r"(?:def|class|async|if|for|while|try|with|match)\b|@")
_CLAUSE = re.compile(r"(?:else|finally)[ \t]*+:|(?:elif|except)\b.*[:(]")
_TWO_WORDS = re.compile(r"(?:(?:[-*>]|\d++[.)])[ ]++)?\**+([^\W\d][\w']*+)[,!]?[ ]++([^\W\d]\w*+)")
_WORD = re.compile(r"[^\W\d]\w*+")


@dataclass(frozen=True, eq=False)
class Statement:
    """A top-level statement, with the comments above it. `node` is None if it does not parse."""

    text: str
    node: ast.stmt | None
    names: Names
    block: int


_Unplaced = tuple[str, ast.stmt | None, Names]


class Reader:
    """Parses each text once. The readings of one reply have most of their pieces in common."""

    def __init__(self) -> None:
        self._trees: dict[str, ast.Module | None] = {}
        self._read: dict[str, list[_Unplaced]] = {}

    def parse(self, text: str) -> ast.Module | None:
        if text not in self._trees:
            self._trees[text] = parse(text)
        return self._trees[text]

    def statements(self, text: str, block: int = 0) -> list[Statement]:
        if not text or text.isspace():
            return []
        pieces = [text] if self.parse(text) else _pieces(text)
        return [Statement(*each, block) for piece in pieces for each in self._in_piece(piece)]

    def _in_piece(self, piece: str) -> list[_Unplaced]:
        if piece not in self._read:
            tree = self.parse(piece)
            self._read[piece] = list(_parsed(piece, tree)) if tree else [_broken(piece)]
        return self._read[piece]


def statements(text: str) -> list[Statement]:
    return Reader().statements(text)


def is_code(statement: Statement) -> bool:
    """Tells code from prose, some of which parses ("Sorry", "Answer: no") and most not."""
    match statement.node:
        case None:
            start = statement.text.lstrip()
            if start.startswith(("return ", "assert ")) and is_prose(start.partition(" ")[2]):
                return False
            return bool(statement.names.binds or re.match(r"return\b|print\(|assert\b", start))
        case ast.Expr(value=value):
            return isinstance(value, ast.Call | ast.Lambda)
        case ast.AnnAssign(value=None):
            return False
    return True


def _parsed(text: str, tree: ast.Module) -> Iterator[_Unplaced]:
    source = text.encode()  # Column offsets count bytes.
    line_starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    start = 0
    for node, following in zip(tree.body, [*tree.body[1:], None], strict=False):
        last_line = node.end_lineno or node.lineno
        end = after = line_starts[last_line]
        if following and following.lineno == last_line:
            end = line_starts[last_line - 1] + (node.end_col_offset or 0)
            after = line_starts[last_line - 1] + following.col_offset
        own = source[start:end].decode().removesuffix("\n") + "\n"
        yield own, node, names_of(node)
        start = after


def _broken(text: str) -> _Unplaced:
    """With no tree to go by, its first line tells what it binds and its words what it reads."""
    words = set(_WORD.findall(mask(text)))
    binds: set[str] = set()
    if head := _DEFINES.match(text) or _ASSIGNS.match(text):
        binds = {head[1]}
    elif _IMPORTS.match(text.partition("\n")[0]):
        binds = words
    return text, None, Names(binds=binds, reads_later=words)


def is_prose(line: str) -> bool:
    words = _TWO_WORDS.match(line)
    return (
        words is not None
        and not keyword.iskeyword(words[1])
        and words[1] not in ("match", "case", "type", "print")
        and (words[1][0].isupper() or not keyword.iskeyword(words[2]))
    )


@dataclass
class _Piece:
    """A statement being gathered, line by line."""

    start: int
    end: int
    margin: str
    compound: bool
    body_indent: int = 0
    depth: int = 0
    unfinished: bool = False

    def takes(self, indent: int, code: str) -> bool:
        if self.unfinished or (self.depth > 0 and not _NEVER_IN_BRACKETS.match(code)):
            return True
        if indent > len(self.margin):
            return self.compound and not (indent < self.body_indent and is_prose(code))
        return self.compound and indent == len(self.margin) and bool(_CLAUSE.match(code))

    def add(self, indent: int, code: str, end: int) -> None:
        if not self.body_indent and not self.depth and indent > len(self.margin):
            self.body_indent = indent
        change = sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        self.depth = max(0, self.depth + change)
        self.unfinished = code.endswith("\\") or (code[0] == "@" and indent == len(self.margin))
        self.end = end

    def text(self, block: str) -> str:
        if not self.margin:
            return block[self.start : self.end] + "\n"
        lines = block[self.start : self.end].split("\n")
        return "\n".join(line.removeprefix(self.margin) for line in lines) + "\n"


def _pieces(text: str) -> Iterator[str]:
    """Splits by indentation and brackets. Each piece is moved to the left margin."""
    piece: _Piece | None = None
    end = -1
    for line in mask(text).split("\n"):
        start, end = end + 1, end + 1 + len(line)
        code = line.lstrip(" \t")
        indent = len(line) - len(code)
        code = code.rstrip("#").rstrip()
        if not code:
            continue
        if piece and not piece.takes(indent, code):
            yield piece.text(text)
            piece = None
        if piece is None:
            if is_prose(code):
                continue
            piece = _Piece(start, end, line[:indent], compound=bool(_COMPOUND.match(code)))
        piece.add(indent, code, end)
    if piece:
        yield piece.text(text)


TALKS = frozenset({"print", "pprint", "input", "assert", "help", "display"})
TEST_TOOLS = frozenset({"unittest", "doctest", "pytest", "timeit", "argparse", "testmod"})


def talks(statement: Statement) -> bool:
    """Prints, asks, asserts or runs tests."""
    names = statement.names
    asks = "sys" in names.reads and (".argv" in statement.text or ".stdin" in statement.text)
    return asks or bool(names.calls & TALKS or names.reads & TEST_TOOLS)


def is_setting(statement: Statement) -> bool:
    match statement.node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name))):
            return name in ("setrecursionlimit", "set_int_max_str_digits")
        case ast.Assign(targets=[ast.Attribute(value=ast.Call())]):
            return "getcontext()" in statement.text
    return False


def is_plain(statement: Statement) -> bool:
    return statement.node is not None and not (is_definition(statement) or is_import(statement))


def is_definition(statement: Statement) -> bool:
    return isinstance(statement.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def is_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Import | ast.ImportFrom)


def is_standard_star_import(statement: Statement) -> bool:
    node = statement.node
    standard = isinstance(node, ast.ImportFrom) and node.module in sys.stdlib_module_names
    return standard and "*" in statement.names.binds


def is_future_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.ImportFrom) and statement.node.module == "__future__"
