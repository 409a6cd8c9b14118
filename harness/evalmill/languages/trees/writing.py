"""Writing the kept items as one source file, to which tests can be added."""

import re

from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.parsing import LONGEST_BLOCK, parse, walk

_NAMES = ("identifier", "type_identifier", "word", "variable_name")
# In a shell, a leaf may be a simplified stretch with a call inside it.
_NAME = re.compile(r"(?<=\$\()\w++|\A\w++\Z")


def write(grammar: Grammar, kept: list[Item], given: list[Item], function: Item) -> str:
    """`given` is the prompt's finished items, and `function` its open one."""
    rest = [item for item in kept if item.kind is not Kind.IMPORT]
    defined = {name for item in rest if item.kind is not Kind.SUPPORT for name in item.names}
    items = _imports(kept, defined) + rest
    if grammar.finish:
        items = grammar.finish(items, function)
    theirs = {name for item in given for name in item.names} | set(function.names)
    taken = defined.intersection((grammar.main, *grammar.reserved)) - theirs
    renames = {name: f"{name}_" for name in taken}
    parts = [item.text for item in items if item.kind is not Kind.IMPORT]
    if holders := [item for item in items if item.kind is Kind.HOLDER]:
        wanted = next((i for i in reversed(given) if i.kind is Kind.HOLDER), holders[-1])
        own = next((i for i in reversed(holders) if i.head != wanted.head), wanted)
        for name in wanted.names[:1]:
            renames |= {other: name for item in holders for other in item.names if other != name}
        parts = _in_class(items, own)
    imports = "\n".join(item.text.strip() for item in items if item.kind is Kind.IMPORT)
    return _renamed(grammar, "\n\n".join(filter(None, [imports, *parts])), renames) + "\n"


def _imports(kept: list[Item], defined: set[str]) -> list[Item]:
    """Of two imports of a name, the later one takes the earlier one's place."""
    imports: dict[object, Item] = {}
    for item in kept:
        if item.kind is Kind.IMPORT and not defined.intersection(item.names):
            imports[item.names or "".join(item.text.split())] = item
    return list(imports.values())


def _in_class(items: list[Item], own: Item) -> list[str]:
    """The class comes last, for tests that go inside it."""
    names = {item.names for item in items if item.kind is Kind.HOLDER}
    rest = [
        item
        for item in items
        if item.kind not in (Kind.IMPORT, Kind.HOLDER)
        # Another block may show the same class with only a demo in it.
        and (item.kind is not Kind.TYPE or item.names not in names or item.broken)
    ]
    outside = [item.text for item in rest if not item.member]
    members = "\n\n".join(item.text for item in rest if item.member)
    return [*outside, f"{own.text}\n{members}\n}}"]


def _renamed(grammar: Grammar, code: str, renames: dict[str, str]) -> str:
    if not renames or len(code) > 2 * LONGEST_BLOCK:
        return code
    parsed = parse(grammar, code.encode())
    parts, start = [], 0
    for node in walk(parsed.root):
        if node.type in _NAMES and not node.child_count:
            name = parsed.text(node)
            if node.type != "variable_name" or not name.isidentifier():
                name = _NAME.sub(lambda found: renames.get(found[0], found[0]), name)
            parts += [parsed.between(start, node.start_byte), name]
            start = node.end_byte
    return "".join([*parts, parsed.between(start, len(parsed.source))])
