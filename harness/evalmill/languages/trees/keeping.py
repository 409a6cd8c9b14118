"""Choosing the items that a program keeps: one definition of each name, and no demos."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.items import defines

_PROMPT = -1
_DEFINITIONS = (Kind.FUNCTION, Kind.TYPE, Kind.VARIABLE)
_TEST_NAME = re.compile(r"(?i:(?:run_?)?test|main$)|Example|Benchmark")
# A statement with one of these talks to the outside, which no setting up does.
_OUTSIDE = frozenset({"console", "process", "module", "exports", "assert", "exit", "read", "cin"})
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/|(?<!\S)#.*")
_NOTHING = re.compile(r"(?:[\s{};:.…]|pass|(?:todo|unimplemented)!\([^)]*\))*")
_PUT_OFF = re.compile(r"(?i)todo|your code|code here|goes here|as (?:above|before)|not implemented")
_LONGEST_STUB = 1500
_ROUNDS = 3


class _Placed(NamedTuple):
    block: int
    place: int
    item: Item


def is_stub(item: Item) -> bool:
    """Whether a function only stands in for one that is written elsewhere."""
    if len(item.text) > _LONGEST_STUB or "{" not in item.text:
        return False
    body = item.text.strip().removeprefix(item.head.strip())
    code = _COMMENT.sub("", body).strip("{}; \t\n")
    is_short = "\n" not in code and len(code) < 40
    return bool(_NOTHING.fullmatch(code) or (is_short and _PUT_OFF.search(body)))


def keep(
    grammar: Grammar,
    given: list[Item],
    blocks: list[list[Item]],
    answer: int,
    entry: str,
    continues: bool,
) -> list[Item]:
    """The prompt's and the reply's items that the answer's block needs, in a working order."""
    every = [
        _Placed(block, place, item)
        for block, items in enumerate([given, *blocks], _PROMPT)
        for place, item in enumerate(items)
        if item.kind is not Kind.IGNORED
        and not (item.kind is not Kind.VARIABLE and item.names == (grammar.main,) != (entry,))
    ]
    live = _without_drafts(grammar, every, answer, entry, continues)
    needs = _Needs(live, entry)
    helpers = {name for item in given if item.kind in _DEFINITIONS for name in item.names}
    needs.add(p for p in live if p.block == _PROMPT or helpers.intersection(p.item.names))
    needs.add(p for p in live if defines(p.item, entry))
    start = next((p.place for p in live if p.block == answer and defines(p.item, entry)), 0)
    needs.add(
        p
        for p in live
        if p.block == answer and _is_harmless(grammar, p, start, needs.demos, continues)
    )
    # A block with only imports or directives is there for the others.
    quiet = (Kind.IMPORT, Kind.SUPPORT, Kind.IGNORED)
    idle = {at for at, items in enumerate(blocks) if all(item.kind in quiet for item in items)}
    # What is added may bring in another block or variable, which has its own company.
    for _ in range(_ROUNDS):
        used = idle | {answer} | {p.block for p in needs.kept}
        needs.add([p for p in live if p.block in used and needs.goes_along(grammar, p)])
    words = {word for p in needs.kept for word in p.item.uses}
    imports = [
        p
        for p in every
        if p.item.kind is Kind.IMPORT and (p.block in used or words.intersection(p.item.names))
    ]

    def order(p: _Placed) -> tuple[int, int]:
        # Helpers from later blocks go just before the entry function.
        return (len(blocks) if p.block == answer and p.place >= start else p.block), p.place

    rest = sorted((p for p in needs.kept if p.item.kind is not Kind.IMPORT), key=order)
    return [p.item for p in imports + rest]


def _is_harmless(
    grammar: Grammar, placed: _Placed, start: int, demos: set[str], continues: bool
) -> bool:
    """Whether to keep what nothing names: tests may, and so may the language itself."""
    item = placed.item
    if item.broken and not item.names:
        # Before the function, or with a brace, it may be a part of it.
        is_demo = item.uses & demos and item.text.count("}") <= item.text.count("{")
        return placed.place < start or ("}" in item.text and not is_demo)
    if item.kind is not Kind.TYPE and (item.kind is not Kind.FUNCTION or continues):
        return False
    return not any(
        name in demos or name in grammar.reserved or _TEST_NAME.match(name) for name in item.names
    )


def _without_drafts(
    grammar: Grammar, every: list[_Placed], answer: int, entry: str, continues: bool
) -> list[_Placed]:
    """Each name from one block only, and within it each function once."""
    homes: dict[tuple[bool, str], tuple[bool, bool, bool, int]] = {}
    for block, _, item in every:
        if item.kind in _DEFINITIONS or (item.kind is Kind.SUPPORT and not item.names):
            is_function = item.kind is Kind.FUNCTION
            corrects = is_function and block > answer and not item.broken
            for key in _keys(item):
                leads = block == answer or (corrects and key[1] != entry)
                is_real = key[1] == entry or not (is_function and is_stub(item))
                rank = (is_real, leads, leads or block < answer, block)
                homes[key] = max(homes.get(key, rank), rank)
    functions: dict[object, _Placed] = {}
    live = []
    for placed in every:
        block, _, item = placed
        # A prototype shares its name with a function that may be in any block.
        announces = item.kind is Kind.SUPPORT and item.names and block == answer
        if not announces and any(homes[key][-1] != block for key in _keys(item) if key in homes):
            continue
        if item.kind is not Kind.FUNCTION or not item.names:
            live.append(placed)
            continue
        signature = "".join(item.head.split()) if grammar.overloads else item.names
        earlier = functions.get(signature)
        # What a completion writes again after its function is rambling.
        if earlier is None or is_stub(earlier.item) or not (continues or is_stub(item)):
            functions[signature] = placed
    return live + list(functions.values())


def _keys(item: Item) -> list[tuple[bool, str]]:
    """Functions are apart from variables, as in Java and in a shell."""
    if item.kind in (Kind.IMPORT, Kind.HOLDER):
        return []
    if item.kind is Kind.SUPPORT and not item.names:
        return [(False, "".join(item.head.split()))]
    return [(item.kind is Kind.VARIABLE, name) for name in item.names]


class _Needs:
    """The items that are kept so far, with all that they name."""

    def __init__(self, live: list[_Placed], entry: str) -> None:
        self.kept: set[_Placed] = set()
        self._variables: set[str] = set()
        self._followed: set[str] = set()
        self._by_name: dict[str, list[_Placed]] = defaultdict(list)
        self._users: dict[str, set[str]] = defaultdict(set)
        for placed in live:
            if placed.item.kind not in (Kind.IMPORT, Kind.HOLDER):
                for name in placed.item.names:
                    self._by_name[name].append(placed)
                for word in placed.item.uses - placed.item.locals:
                    self._users[word].update(placed.item.names[:8])
        self.demos = self._with_users({entry})
        self._setters: set[str] | None = None

    def _with_users(self, names: set[str]) -> set[str]:
        found, stack = set(names), list(names)
        while stack:
            new = self._users[stack.pop()] - found
            found |= new
            stack.extend(new)
        return found

    def add(self, roots: Iterable[_Placed]) -> None:
        stack = list(roots)
        while stack:
            if (placed := stack.pop()) in self.kept:
                continue
            self.kept.add(placed)
            item = placed.item
            if item.kind is Kind.VARIABLE:
                self._variables.update(item.names)
                self._setters = None
            # A local variable often has the name of one in a demo.
            words = item.uses - (item.locals & self.demos) - self._followed
            self._followed |= words
            stack.extend(each for word in words for each in self._by_name.get(word, ()))

    def goes_along(self, grammar: Grammar, placed: _Placed) -> bool:
        """Whether an item that nothing names supports the kept ones, or sets one of them up."""
        item = placed.item
        if item.kind in (Kind.SUPPORT, Kind.HOLDER):
            return item.kind is Kind.HOLDER or not item.names
        runs = item.kind is Kind.VARIABLE or (item.kind is Kind.STATEMENT and not grammar.main)
        if not runs or item.broken or item.uses & _OUTSIDE or item.uses & self.demos:
            return False
        if self._setters is None:
            self._setters = self._with_users(self._variables)
        return bool((item.uses - set(item.names)) & self._setters)
