"""JavaScript: Node, started from a snapshot."""

import re
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees import Grammar, Item, Kind, names_of, text_of
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=("nodejs ==22.22.3",),
    setup=Path(__file__).with_name("setup") / "node",
    build="exec node --check solution.js",
    interpreted=True,
    run=(
        'exec node --snapshot-blob "$TOOLCHAIN/start.blob" --max-old-space-size=$MEMORY_MB $FLAGS '
        '"$PROGRAM/solution.js"'
    ),
)


def lay_out(program: Program, file: str = "solution.js") -> Source:
    if program.script:
        return Source({file: program.code}, {"FLAGS": "--stack-size=100000"})
    text = f'{program.code}\n{program.tests}\n;console.log("{program.mark}");\n'
    return Source({file: text}, {"SUITE": "1"})


_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_KINDS = {
    "import_statement": Kind.IMPORT,
    **dict.fromkeys(("function_declaration", "generator_function_declaration"), Kind.FUNCTION),
    **dict.fromkeys(("lexical_declaration", "variable_declaration"), Kind.VARIABLE),
    **dict.fromkeys(("class_declaration", "abstract_class_declaration"), Kind.TYPE),
    **dict.fromkeys(
        ("interface_declaration", "type_alias_declaration", "enum_declaration"), Kind.TYPE
    ),
    **dict.fromkeys(
        ("export_statement", "function_signature", "ambient_declaration"), Kind.SUPPORT
    ),
}
_IMPORT = re.compile(r"""import\s+(?:\*\s+as\s+)?(\w+|\{[\w\s,]*\})\s*from\s*(['"].*['"]);?""")
_EXPORT = re.compile(r"\s*(?:module\.)?exports(?:\.(\w+))?\s*=\s*(?:function\s+(\w+))?")


def _is_function(value: Node | None) -> bool:
    """A function, or a call that wraps one, as `memoize(...)` does."""
    if value and value.type == "call_expression":
        callee, *rest = value.named_children
        parts = rest[-1].named_children if callee.type == "identifier" and rest else []
        return any(part.type in _FUNCTIONS for part in parts) or (
            callee.type == "parenthesized_expression"
            and bool(re.search(r"return\s+(?:function\b|\([\w\s,:]*\)\s*=>)", text_of(callee)))
        )
    return value is not None and value.type in _FUNCTIONS


def _refine(node: Node, item: Item) -> list[Item]:
    if node.type == "export_statement":
        if (inner := node.child_by_field_name("declaration")) is None:
            return []
        text = re.sub(r"^\s*export\s+(?:default\s+)?", "", item.text)
        node, kind = inner, _KINDS.get(inner.type, Kind.TYPE)
        item = replace(item, kind=kind, text=text, names=names_of(node), head=text.split("{")[0])
    if node.type == "import_statement":
        return [_as_require(replace(item, names=tuple(sorted(item.uses))))]
    if node.type == "function_signature" and not item.broken:
        return [replace(item, names=names_of(node))]
    if node.type == "ambient_declaration":
        return [] if "require" in item.uses else [item]
    if node.type == "expression_statement":
        item = _statement_of(node.named_children[0], item)
    values = (each.child_by_field_name("value") for each in node.named_children)
    if item.kind is Kind.VARIABLE and any(map(_is_function, values)):
        item = replace(item, kind=Kind.FUNCTION)
    if item.kind in (Kind.VARIABLE, Kind.STATEMENT) and item.text.lstrip()[:1] in "([`":
        item = replace(item, text=f";{item.text}")
    return [item]


def _as_require(item: Item) -> Item:
    """An import would make the file a module, in which the tests' `require` does not work."""
    if not (found := _IMPORT.fullmatch(item.text.strip())):
        return item
    names = found[1].replace(" as ", ": ")
    return replace(item, kind=Kind.VARIABLE, text=f"const {names} = require({found[2]});")


def _statement_of(node: Node, item: Item) -> Item:
    if node.type == "internal_module":
        return replace(item, kind=Kind.TYPE, names=names_of(node))
    if node.type != "assignment_expression":
        return item
    target = text_of(node.child_by_field_name("left"))
    value = node.child_by_field_name("right")
    if exported := _EXPORT.match(item.text):
        if (name := exported[1] or exported[2]) and _is_function(value):
            return replace(
                item, kind=Kind.FUNCTION, names=(name,), text=f"var {name} = {text_of(value)};"
            )
    elif target.isidentifier():
        kind = Kind.FUNCTION if _is_function(value) else Kind.VARIABLE
        return replace(item, kind=kind, names=(target,))
    elif ".prototype." in target or _is_function(value):
        return replace(item, kind=Kind.SUPPORT)
    elif re.fullmatch(r"\w+\.\w+", target):
        return replace(item, kind=Kind.SUPPORT, names=(target.partition(".")[0],))
    return item


def _drop_unused_imports(items: list[Item], function: Item) -> list[Item]:
    used = {word for item in items if item.kind is not Kind.IMPORT for word in item.uses}
    return [i for i in items if i.kind is not Kind.IMPORT or used.intersection(i.names)]


GRAMMAR = Grammar(
    package="tree_sitter_javascript",
    labels=("javascript", "js", "node", "nodejs", "jsx", "mjs", "cjs"),
    kinds=_KINDS,
    main="",
    script_signs=(r"console\.log|stdout|writeSync|writeFileSync", r"stdin|readFileSync|readSync"),
    reserved=("assert", "test"),
    references=("identifier", "type_identifier", "shorthand_property_identifier"),
    refine=_refine,
    finish=_drop_unused_imports,
)

LANGUAGE = BuiltLanguage(
    "JavaScript",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='console.log("ok");\n',
    error=r"^SyntaxError: (.*)",
    failed_test=r"^AssertionError",
    out_of_memory=r"heap out of memory|allocation failed",
    noise=(
        r"(?s:\A.*?^ *\^+ *$)|^ +at (?!.*solution\.js).*|^Node\.js v.*"
        r"|(?s:(?: \{)?\n  generatedMessage.*)"
    ),
)
