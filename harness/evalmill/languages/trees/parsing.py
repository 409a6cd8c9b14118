"""Parsing within a budget, and mending braces that a model left open or closed twice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from evalmill.languages.trees.fences import Block, without_outer_prose, without_prose
from evalmill.languages.trees.grammar import Grammar, Kind

# Recovery from errors can take quadratic time, so both a block and their sum are bounded.
LONGEST_BLOCK = 32_000
_BUDGET = 250_000
_COST_OF_A_PARSE = 250
_MOST_MISSING = 3
_CHUNK, _MOST_READINGS = 128, 50
# What a parser would choke on is shown to it as this, and so goes to the compiler as it is.
_JUNK = b"\x01"
_ENDLESS_GENERIC = re.compile(rb"(?<!\w)(?:\w+ ?< ?){100,}")
_STEPS = {"{": 1, "${": 1, "}": -1}
_INDENT = re.compile(rb"[ \t]*")


@dataclass(frozen=True)
class Parsed:
    source: bytes
    root: Node
    tail: str = ""
    """What was cut from the end because it stops halfway."""

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")


@cache
def _language(package: str) -> Language:
    module, _, function = package.partition(":")
    return Language(getattr(import_module(module), function or "language")())


def parse(grammar: Grammar, source: bytes) -> Parsed:
    shown = grammar.simplify(source) if grammar.simplify else source
    shown = _ENDLESS_GENERIC.sub(lambda run: _JUNK * len(run[0]), shown) + b"\n"
    # A parser of its own, since threads cannot share one.
    parser = Parser(_language(grammar.package))
    if not _is_read_quickly(parser, shown):
        shown = _JUNK * len(shown)
    return Parsed(source, parser.parse(shown).root_node)


def _is_read_quickly(parser: Parser, source: bytes) -> bool:
    """Each comment that never closes has the lexer read to the end, many times over."""
    left = _MOST_READINGS * (len(source) // _CHUNK + 10)

    def read(start: int, point: object) -> bytes:
        nonlocal left
        left -= 1
        return source[start : start + _CHUNK] if left > 0 else b""

    parser.parse(read)
    return left > 0


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the text."""
    stack = [node]
    while stack:
        yield (each := stack.pop())
        stack.extend(reversed(each.children))


def braces(node: Node) -> Iterator[tuple[int, int]]:
    """Where each brace is, and what it adds to the depth."""
    for each in walk(node):
        if each.type in _STEPS and not each.is_missing:
            yield each.end_byte - 1, _STEPS[each.type]


class Reader:
    """Parses the blocks of one reply, until its budget is spent."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._left = _BUDGET

    @property
    def spent(self) -> bool:
        return self._left <= 0

    def read(self, block: Block, opening: str = "") -> Parsed:
        """The block after `opening`, mended if it needs that."""
        text = block.text[:LONGEST_BLOCK]
        if not block.fenced:
            # Some prose parses, and in a shell nearly all of it.
            text = without_outer_prose(text, self.grammar.labels)
        parsed = self._parse((opening + text).encode())
        bare = without_prose(text, self.grammar.labels)
        if bare != text and parsed.root.has_error:
            mended = self._mend(parsed)
            if not mended.root.has_error and not mended.tail:
                return mended
            parsed = self._parse((opening + bare).encode())
        return self._mend(parsed)

    def _parse(self, source: bytes) -> Parsed:
        self._left -= len(source) + _COST_OF_A_PARSE
        return parse(self.grammar, source)

    def _mend(self, parsed: Parsed) -> Parsed:
        if not parsed.root.has_error or self.spent:
            return parsed
        level = int(Kind.HOLDER in self.grammar.kinds.values())
        source, strays = bytearray(parsed.source), []
        opened: list[int] = []
        last_end, open_there, sibling = 0, 0, 0
        for place, step in braces(parsed.root):
            if step > 0:
                if 0 < len(opened) <= level + 1 and not sibling:
                    sibling = _start_of_sibling(parsed.source, opened[-1], place)
                opened.append(place)
            elif opened:
                opened.pop()
                if len(opened) <= level:
                    last_end, open_there = place + 1, len(opened)
            else:
                strays.append(place)
                source[place] = ord(" ")
        if not strays and not opened:
            return parsed
        if opened and sibling:
            closers = b"\n}" * (len(opened) - 1)
            split = self._parse(bytes(source[:sibling] + b"}\n" + source[sibling:] + closers))
            if not split.root.has_error and self._defines_at(split, sibling + 2):
                return split
        closed = self._parse(bytes(source) + b"\n}" * min(len(opened), _MOST_MISSING))
        if strays and not self._are_spare(closed, strays):
            return parsed
        if closed.root.has_error and opened and last_end:
            cut = self._parse(bytes(source[:last_end]) + b"\n}" * open_there)
            if not cut.root.has_error:
                tail = parsed.between(last_end, len(source)) + "\n}" * (len(opened) > open_there)
                return replace(cut, tail=tail)
        return closed

    def _defines_at(self, parsed: Parsed, line: int) -> bool:
        start = line + _indent(parsed.source, line)
        return any(
            node.start_byte == start and self.grammar.kinds.get(node.type) is not None
            for node in walk(parsed.root)
        )

    def _are_spare(self, parsed: Parsed, strays: list[int]) -> bool:
        """After an indented statement, a stray brace means that a function was closed early."""
        nodes = [node for node in parsed.root.named_children if not node.is_extra][::-1]
        for place in strays:
            before = None
            while nodes and nodes[-1].start_byte < place:
                before = nodes.pop()
            if before is None or self.grammar.kinds.get(before.type) not in (None, Kind.VARIABLE):
                continue
            if parsed.source[before.start_byte - 1 : before.start_byte] not in (b"\n", b""):
                return False
        return True


def _indent(source: bytes, line: int) -> int:
    blanks = _INDENT.match(source, line)
    return blanks.end() - line if blanks else 0


def _start_of_sibling(source: bytes, outer: int, inner: int) -> int:
    """The line of `inner`, if it is indented as that of `outer`, whose body is indented more."""
    first, second = (source.rfind(b"\n", 0, place) + 1 for place in (outer, inner))
    if first == second or _indent(source, first) != _indent(source, second):
        return 0
    before = source.rfind(b"\n", 0, len(source[:second].rstrip())) + 1
    return second if _indent(source, before) > _indent(source, first) else 0
