"""Cutting parsed code into its top-level items."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.parsing import Parsed, braces, walk

WORD = re.compile(r"[^\W\d]\w*")
_NAME_FIELDS = ("name", "declarator", "declaration")
_NAMED = (Kind.FUNCTION, Kind.TYPE, Kind.VARIABLE, Kind.HOLDER)
# The parser gives no name to a definition that it could not read.
_LIKE_A_FUNCTION = re.compile(
    r"""[^(){}=;]*? (?: [\w>\]][\s*&]++ (\w++) \s*+ (?:<[^(){}]*>)? \( [^{};]*+ \{
                      | \b(\w++) \s*+ \(\) \s*+ \{
                      | \b(\w++) \s*+ = \s*+ (?: function\b | [^{};]*? => ) )""",
    re.VERBOSE,
)
_LONGEST_HEAD = 400


def outline(grammar: Grammar, parsed: Parsed, entry: str | None, holder: str = "") -> list[Item]:
    """The items in order, with the members of `holder` and of the class that holds `entry`.

    With no entry, every class gives its members.
    """
    # Where nothing fits, the root itself is the error.
    nodes = [parsed.root] if parsed.root.is_error else parsed.root.children
    items = _with_spills(list(_items(grammar, parsed, nodes, entry, holder, False)))
    if tail := parsed.tail.strip():
        names, uses = guess_name(tail), frozenset(WORD.findall(tail))
        # As support, it is kept only if something needs it.
        kind = Kind.FUNCTION if entry in names else Kind.SUPPORT if names else Kind.IGNORED
        items.append(Item(kind, tail, names, uses, broken=True, member=not _is_class(tail)))
    return items


def _with_spills(items: list[Item]) -> list[Item]:
    """A brace too many closes a function early. The rest of its body is no demo to be dropped."""
    result: list[Item] = []
    spill: list[Item] = []
    for item in items:
        function = result[-1] if result and result[-1].kind is Kind.FUNCTION else None
        has_extra_brace = item.broken and item.text.count("}") > item.text.count("{")
        goes_on = re.match(r"\s*else\b", item.text)
        closes = goes_on or has_extra_brace
        returns = re.match(r"\s*return\b", item.text)
        is_loose = goes_on or returns or item.kind in (Kind.STATEMENT, Kind.VARIABLE)
        if not function or not is_loose or not (closes or _indent(item) > _indent(function)):
            result += [*spill, item]
            spill = []
            continue
        spill.append(item)
        if closes or returns:
            text = "\n".join(each.text for each in [function, *spill])
            uses = function.uses.union(*(each.uses for each in spill))
            result[-1], spill = replace(function, text=text, uses=uses, broken=True), []
    return result + spill


def _indent(item: Item) -> int:
    return len(item.text) - len(item.text.lstrip())


def _items(
    grammar: Grammar,
    parsed: Parsed,
    nodes: Sequence[Node],
    entry: str | None,
    holder: str,
    member: bool,
) -> Iterator[Item]:
    for group, broken in _groups(grammar, parsed, nodes):
        item = _item(grammar, parsed, group, broken)
        node = group[-1] if not broken else group[0]
        if item.kind is Kind.HOLDER:
            body = node.child_by_field_name("body") if len(group) == 1 and not member else None
            inner = [n for n in body.children[1:-1] if n.type != ";"] if body else []
            members = list(_items(grammar, parsed, inner, entry, holder, True))
            holds = entry is None or any(defines(each, entry) for each in members)
            if members and (holds or holder in item.names):
                yield replace(item, text=item.head + "{", uses=frozenset(WORD.findall(item.head)))
                yield from members
                continue
            item = replace(item, kind=Kind.TYPE)
        if member and item.kind is Kind.STATEMENT:
            # No demo can stand here, so the compiler must see it.
            item = replace(item, kind=Kind.SUPPORT)
        is_bare = item.kind not in (Kind.TYPE, Kind.IMPORT) and not _is_class(item.text)
        item = replace(item, member=member or is_bare)
        whole = not broken or len(group) == 1
        yield from grammar.refine(node, item) if grammar.refine and whole else [item]


def _is_class(text: str) -> bool:
    return bool(re.search(r"\bclass\s", text[:_LONGEST_HEAD].partition("{")[0]))


def defines(item: Item, name: str) -> bool:
    return item.kind is Kind.FUNCTION and name in item.names


def _flat(nodes: Sequence[Node]) -> Iterator[tuple[Node, bool]]:
    """The nodes with errors opened up, and whether each was inside one."""
    stack = [(node, False) for node in reversed(nodes)]
    while stack:
        node, loose = stack.pop()
        if node.is_error and node.children:
            stack.extend((child, True) for child in reversed(node.children))
        elif "comment" not in node.type and node.end_byte > node.start_byte:
            yield node, loose


def _groups(
    grammar: Grammar, parsed: Parsed, nodes: Sequence[Node]
) -> Iterator[tuple[list[Node], bool]]:
    """A node with its attributes, or the pieces of something broken, up to its closing brace."""
    group: list[Node] = []
    broken, depth = False, 0
    for node, loose in _flat(nodes):
        if group:
            gap = parsed.source[group[-1].end_byte : node.start_byte + 1]
            goes_on = broken and (depth > 0 or b"\n" not in gap or gap.endswith(b"{"))
            if not goes_on and group[-1].type != "attribute_item":
                yield group, broken
                group, broken, depth = [], False, 0
        if not group and not node.is_named and not loose:
            continue
        group.append(node)
        if node.has_error or (loose and node.type not in grammar.kinds):
            broken = True
            depth += sum(step for _, step in braces(node))
    if group:
        yield group, broken


def _item(grammar: Grammar, parsed: Parsed, group: list[Node], broken: bool) -> Item:
    node = group[0] if broken else group[-1]
    start, end = group[0].start_byte, group[-1].end_byte
    # Some grammars leave the semicolon out of the node.
    after = parsed.source[end : end + 8]
    end += after.index(b";") + 1 if after.lstrip(b" \t").startswith(b";") else 0
    text = parsed.between(start, end).rstrip()
    kind = grammar.kinds.get(node.type, Kind.STATEMENT)
    names = names_of(node) if kind in _NAMED else ()
    if broken and kind not in (Kind.FUNCTION, Kind.HOLDER) and (guess := _guess(text, group)):
        kind, names = Kind.FUNCTION, guess
    uses: set[str] = set()
    local: set[str] = set()
    for each in (each for part in group for each in walk(part)):
        if each.type in grammar.references:
            uses.update(WORD.findall(parsed.text(each)))
        elif each != node and grammar.kinds.get(each.type) is Kind.VARIABLE:
            local.update(names_of(each))
    body = node.child_by_field_name("body")
    head = parsed.between(start, body.start_byte) if body else text.partition("{")[0]
    line = parsed.source[max(start - 17, 0) : start].rpartition(b"\n")[2]
    indent = line.decode() if line.isspace() else ""
    return Item(kind, indent + text, names, frozenset(uses), frozenset(local), head, broken)


def _guess(text: str, group: list[Node]) -> tuple[str, ...]:
    if len(group) > 1 and _is_class(text):
        # A class that could not be opened stands for all the functions in it.
        lines = (line for line in text.splitlines() if line.rstrip().endswith("{"))
        return tuple(name for line in lines for name in guess_name(line))
    return guess_name(text)


def guess_name(text: str) -> tuple[str, ...]:
    found = _LIKE_A_FUNCTION.match(text[:_LONGEST_HEAD])
    return (found[found.lastindex or 0],) if found else ()


def names_of(node: Node) -> tuple[str, ...]:
    """What a node defines, by the fields that most grammars use."""
    names, stack = [], [node]
    while stack:
        each = stack.pop()
        if not each.named_child_count or each.type.startswith(("qualified", "operator")):
            names.append(text_of(each))
            continue
        fields = next(filter(None, map(each.children_by_field_name, _NAME_FIELDS)), None)
        if fields is None:
            # Wrappers, lists and patterns have no such field.
            is_open = each.type.endswith(("_pattern", "_declarator"))
            fields = [
                child
                for child in each.named_children
                if is_open or child.type.endswith(("_declarator", "_spec", "_list", "_alias"))
            ]
        stack.extend(child for child in reversed(fields) if child.is_named)
    return tuple(names)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
