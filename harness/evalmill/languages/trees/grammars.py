"""The grammars of the built-in languages."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.items import WORD, names_of, text_of
from evalmill.languages.trees.parsing import walk

# C++

_CPP_WRAPPERS = ("template_declaration", "linkage_specification", "preproc_if", "preproc_ifdef")
_CPP_TEST_HEADER = re.compile(r"gtest|catch|doctest")


def _refine_cpp(node: Node, item: Item) -> list[Item]:
    if node.type in _CPP_WRAPPERS:
        body = node.child_by_field_name("body")
        inner = [body, *body.children] if body else node.children
        functions = [each for each in inner if each.type == "function_definition"]
        if functions:
            names = tuple(name for each in functions for name in names_of(each))
            item = replace(item, kind=Kind.FUNCTION, names=names)
    elif node.type == "declaration" and item.kind is Kind.VARIABLE:
        declarator = node.child_by_field_name("declarator")
        if declarator and declarator.type == "function_declarator":
            # A prototype, or a variable with its constructor's arguments.
            item = replace(item, kind=Kind.SUPPORT)
    if item.kind is Kind.TYPE or node.type == "declaration":
        values = (name for n in walk(node) if n.type == "enumerator" for name in names_of(n))
        item = replace(item, names=(*item.names, *values))
    if any(name.startswith("operator") or "::" in name for name in item.names):
        item = replace(item, kind=Kind.SUPPORT, names=())
    return [] if item.kind is Kind.IMPORT and _CPP_TEST_HEADER.search(item.text) else [item]


def _add_prototypes(items: list[Item]) -> list[Item]:
    """A completion cannot put a helper before the function that the prompt opened."""
    later = {name: item for item in reversed(items) for name in item.names}
    result = []
    for item in items:
        for name in item.names:
            later.pop(name, None)
        for name in sorted(item.uses & later.keys()) if item.kind is Kind.FUNCTION else ():
            helper = later[name]
            words = set(WORD.findall(helper.head)) - {name}
            is_plain = "=" not in helper.head and "auto" not in words and "#" not in helper.head
            is_ready = all(later[word].kind is not Kind.TYPE for word in words & later.keys())
            if helper.kind is Kind.FUNCTION and is_plain and is_ready and f"{name}(" in item.text:
                result.append(Item(Kind.SUPPORT, f"{later.pop(name).head.strip()};"))
        result.append(item)
    return result


def _finish_cpp(items: list[Item], function: Item) -> list[Item]:
    # A habit from contests, which would change the type of the tests' `main`.
    widens = any(re.match(r"\s*#\s*define\s+int\b", item.text) for item in items)
    return _add_prototypes(items) + [Item(Kind.SUPPORT, "#undef int")] * widens


CPP = Grammar(
    package="tree_sitter_cpp",
    labels=("cpp", "c++", "cc", "cxx", "c", "hpp"),
    kinds={
        "preproc_include": Kind.IMPORT,
        "function_definition": Kind.FUNCTION,
        "declaration": Kind.VARIABLE,
        **dict.fromkeys(
            ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier"), Kind.TYPE
        ),
        **dict.fromkeys(("type_definition", "alias_declaration"), Kind.TYPE),
        **dict.fromkeys(("preproc_def", "preproc_function_def", "preproc_call"), Kind.SUPPORT),
        **dict.fromkeys(("using_declaration", "concept_definition", *_CPP_WRAPPERS), Kind.SUPPORT),
        **dict.fromkeys(("namespace_definition", "namespace_alias_definition"), Kind.SUPPORT),
    },
    script_signs=(r"\bmain\s*\(", r"cin\b|scanf|getline|getchar|gets|read|stdin"),
    references=("identifier", "type_identifier", "namespace_identifier", "preproc_arg"),
    overloads=True,
    refine=_refine_cpp,
    finish=_finish_cpp,
)


# Java


def _refine_java(node: Node, item: Item) -> list[Item]:
    if item.kind is Kind.IMPORT:
        plain = re.fullmatch(r"\s*import\s+[\w.]+\.(\w+)\s*;", item.text)
        return [] if "junit" in item.text else [replace(item, names=(plain[1],) if plain else ())]
    if item.kind is Kind.TYPE and not item.member:
        # Only the class that a file is named after may be public.
        return [replace(item, text=re.sub(r"^\s*(?:(?:public|private|static)\s+)+", "", item.text))]
    return [item]


def _make_static(items: list[Item], function: Item) -> list[Item]:
    """Where tests call the method statically. Without a state, that changes nothing else."""
    own = [i for i in items if i.member and not i.broken and "static" not in i.head.split()]
    methods = {item for item in own if item.kind is Kind.FUNCTION}
    if (
        "static" not in function.head.split()
        or any(item.names == function.names for item in items if item not in methods)
        or any(item.kind is Kind.VARIABLE or re.search(r"\bthis\b|@", item.text) for item in own)
    ):
        return items
    return [replace(i, text=f"static {i.text.lstrip()}") if i in methods else i for i in items]


JAVA = Grammar(
    package="tree_sitter_java",
    labels=("java",),
    kinds={
        "package_declaration": Kind.IGNORED,
        "import_declaration": Kind.IMPORT,
        "class_declaration": Kind.HOLDER,
        "method_declaration": Kind.FUNCTION,
        **dict.fromkeys(("field_declaration", "local_variable_declaration"), Kind.VARIABLE),
        **dict.fromkeys(
            ("interface_declaration", "enum_declaration", "record_declaration"), Kind.TYPE
        ),
        **dict.fromkeys(("static_initializer", "constructor_declaration", "block"), Kind.SUPPORT),
    },
    script_signs=(r"\bmain\s*\(", r"System\s*\.\s*in\b|FileDescriptor\.in|stdin"),
    reserved=("Main",),
    overloads=True,
    refine=_refine_java,
    finish=_make_static,
)


# JavaScript and TypeScript

_JS_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_JS_KINDS = {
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
_JS_EXPORT = re.compile(r"\s*(?:module\.)?exports(?:\.(\w+))?\s*=\s*(?:function\s+(\w+))?")


def _is_function(value: Node | None) -> bool:
    """A function, or a call that wraps one, as `memoize(...)` does."""
    if value and value.type == "call_expression":
        callee, *rest = value.named_children
        parts = rest[-1].named_children if callee.type == "identifier" and rest else []
        return any(part.type in _JS_FUNCTIONS for part in parts) or (
            callee.type == "parenthesized_expression"
            and bool(re.search(r"return\s+(?:function\b|\([\w\s,:]*\)\s*=>)", text_of(callee)))
        )
    return value is not None and value.type in _JS_FUNCTIONS


def _refine_js(node: Node, item: Item) -> list[Item]:
    if node.type == "export_statement":
        if (inner := node.child_by_field_name("declaration")) is None:
            return []
        text = re.sub(r"^\s*export\s+(?:default\s+)?", "", item.text)
        node, kind = inner, _JS_KINDS.get(inner.type, Kind.TYPE)
        item = replace(item, kind=kind, text=text, names=names_of(node), head=text.split("{")[0])
    if node.type == "import_statement":
        return [replace(item, names=tuple(sorted(item.uses)))]
    if node.type == "function_signature" and not item.broken:
        return [replace(item, names=names_of(node))]
    if node.type == "ambient_declaration":
        return [] if "require" in item.uses else [item]
    if node.type == "expression_statement":
        item = _js_statement(node.named_children[0], item)
    values = (each.child_by_field_name("value") for each in node.named_children)
    if item.kind is Kind.VARIABLE and any(map(_is_function, values)):
        item = replace(item, kind=Kind.FUNCTION)
    if item.kind in (Kind.VARIABLE, Kind.STATEMENT) and item.text.lstrip()[:1] in "([`":
        item = replace(item, text=f";{item.text}")
    return [item]


def _js_statement(node: Node, item: Item) -> Item:
    if node.type == "internal_module":
        return replace(item, kind=Kind.TYPE, names=names_of(node))
    if node.type != "assignment_expression":
        return item
    target = text_of(node.child_by_field_name("left"))
    value = node.child_by_field_name("right")
    if exported := _JS_EXPORT.match(item.text):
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
    """An import makes the file a module, in which the tests' `require` does not work."""
    used = {word for item in items if item.kind is not Kind.IMPORT for word in item.uses}
    return [i for i in items if i.kind is not Kind.IMPORT or used.intersection(i.names)]


JAVASCRIPT = Grammar(
    package="tree_sitter_javascript",
    labels=("javascript", "js", "node", "nodejs", "jsx", "mjs", "cjs"),
    kinds=_JS_KINDS,
    main="",
    script_signs=(r"console\.log|stdout|writeSync|writeFileSync", r"stdin|readFileSync|readSync"),
    reserved=("assert", "test"),
    references=("identifier", "type_identifier", "shorthand_property_identifier"),
    refine=_refine_js,
    finish=_drop_unused_imports,
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    package="tree_sitter_typescript:language_typescript",
    labels=("typescript", "ts", "tsx"),
)


# Rust


def _rust_paths(tree: Node) -> Iterator[str]:
    stack = [("", tree)]
    while stack:
        prefix, node = stack.pop()
        if node.type == "scoped_use_list":
            path = text_of(node.child_by_field_name("path"))
            stack.append((f"{prefix}{path}::", node.named_children[-1]))
        elif node.type == "use_list":
            stack.extend((prefix, n) for n in reversed(node.named_children) if not n.is_extra)
        else:
            yield re.sub(r"::self\b", "", prefix + text_of(node))


def _refine_rust(node: Node, item: Item) -> list[Item]:
    if re.match(r"\s*(?:#\[[^\]]*+\]\s*){0,4}#\[(?:cfg\(test\)|test)\]", item.text):
        return []
    if item.broken:
        return [item]
    if node.type == "use_declaration" and (tree := node.child_by_field_name("argument")):
        # One for each name, since a name may be imported only once.
        paths = [(path, re.split(r"[:\s]", path)[-1]) for path in _rust_paths(tree)]
        return [
            Item(Kind.IMPORT, f"use {path};", () if name in ("*", "_") else (name,))
            for path, name in paths
        ]
    if node.type == "extern_crate_declaration":
        return [replace(item, names=(text_of(node.named_children[-1]),))]
    if re.match(r"\s*(?:\w+::)*(?!e?print|assert|dbg|panic|format|vec)\w+!", item.text):
        return [replace(item, kind=Kind.SUPPORT, head=item.head if item.names else item.text)]
    return [item]


def _crate_attributes_first(items: list[Item], function: Item) -> list[Item]:
    return sorted(items, key=lambda item: not item.text.lstrip().startswith("#!["))


RUST = Grammar(
    package="tree_sitter_rust",
    labels=("rust", "rs"),
    kinds={
        **dict.fromkeys(
            ("use_declaration", "extern_crate_declaration", "inner_attribute_item"), Kind.IMPORT
        ),
        "function_item": Kind.FUNCTION,
        **dict.fromkeys(("const_item", "static_item"), Kind.VARIABLE),
        **dict.fromkeys(("struct_item", "enum_item", "union_item", "type_item"), Kind.TYPE),
        **dict.fromkeys(("trait_item", "mod_item"), Kind.TYPE),
        **dict.fromkeys(("impl_item", "macro_definition", "foreign_mod_item"), Kind.SUPPORT),
    },
    script_signs=(r"\bfn\s+main\b", r"stdin"),
    # A format string may name a constant.
    references=("identifier", "type_identifier", "string_content"),
    refine=_refine_rust,
    finish=_crate_attributes_first,
)


# Go


def _refine_go(node: Node, item: Item) -> list[Item]:
    if node.type == "import_declaration" and not item.broken:
        return [_go_import(each) for each in walk(node) if each.type == "import_spec"]
    if item.names == ("init",):
        item = replace(item, kind=Kind.SUPPORT, names=(), head=item.text)
    # A package is used only before a dot: a variable may have its name.
    selectors = (n for n in walk(node) if n.type in ("selector_expression", "qualified_type"))
    firsts = (each.children[0] for each in selectors)
    packages = {f"{text_of(first)}." for first in firsts if not first.child_count}
    return [replace(item, uses=item.uses | packages)]


def _go_import(spec: Node) -> Item:
    path = re.sub(r"/v\d+$", "", text_of(spec.child_by_field_name("path")).strip('"`'))
    name = text_of(spec.child_by_field_name("name")) or path.rpartition("/")[2]
    return Item(Kind.IMPORT, f"import {text_of(spec)}", () if name in "._" else (name,))


def _finish_go(items: list[Item], function: Item) -> list[Item]:
    used = {word for item in items for word in item.uses}
    used |= {word for i in items if i.broken for word in re.findall(r"\b\w+\.", i.text)}
    return [
        Item(Kind.IMPORT, "package main"),
        *(i for i in items if i.kind is not Kind.IMPORT or not i.names or f"{i.names[0]}." in used),
    ]


GO = Grammar(
    package="tree_sitter_go",
    labels=("go", "golang"),
    kinds={
        "package_clause": Kind.IGNORED,
        "import_declaration": Kind.IMPORT,
        "function_declaration": Kind.FUNCTION,
        "method_declaration": Kind.SUPPORT,
        "type_declaration": Kind.TYPE,
        **dict.fromkeys(("var_declaration", "const_declaration"), Kind.VARIABLE),
    },
    script_signs=(r"\bfunc\s+main\b", r"Stdin|stdin|Scan"),
    references=("identifier", "type_identifier", "package_identifier"),
    refine=_refine_go,
    finish=_finish_go,
)


# Bash

# The grammar misreads much of what may stand in arithmetic, in tests and in expansions.
_BASH_HARD = re.compile(
    rb"""(?<=\$\{) [^{}\n]++ (?=\})
       | (?<=\(\() (?: [^()\n]++ | \( (?: [^()\n]++ | \([^()\n]*+\) )* \) )+ (?=\)\))
       | (?<=\[\[[ ]) [^\n]{1,300}? (?=[ ]\]\])""",
    re.VERBOSE,
)
# Its scanner can crash on a character beyond ASCII.
_ASCII = bytes(range(128)) + b"x" * 128


def _simplify_bash(source: bytes) -> bytes:
    def hide(found: re.Match[bytes]) -> bytes:
        is_loop = found[0].count(b";") == 2 and source[found.start() - 1] == ord("(")
        return (b";;" if is_loop else b"").ljust(len(found[0]), b"x")

    return _BASH_HARD.sub(hide, source.translate(_ASCII))


def _refine_bash(node: Node, item: Item) -> list[Item]:
    if node.type == "declaration_command":
        parts = [n for n in node.named_children if n.type.startswith("variable_")]
        names = tuple(name for part in parts for name in names_of(part))
        is_local = item.text.lstrip().startswith(("local", "export -f"))
        return [replace(item, kind=Kind.STATEMENT if is_local else item.kind, names=names)]
    if re.match(r"\s*shopt\s", item.text):
        return [replace(item, kind=Kind.SUPPORT)]
    if re.match(r"\s*(?:echo|printf)\s(?!-v)", item.text):
        return [replace(item, uses=frozenset())]
    return [item]


BASH = Grammar(
    package="tree_sitter_bash",
    labels=("bash", "sh", "shell", "zsh", "shellscript"),
    kinds={
        "function_definition": Kind.FUNCTION,
        **dict.fromkeys(("variable_assignment", "declaration_command"), Kind.VARIABLE),
    },
    main="",
    script_signs=(
        r"\b(?:echo|printf|awk|sed|cat|tr|sort|bc|rev|wc|tac|cut|paste|grep|head|tail)\b",
        r"\b(?:read|readarray|mapfile|stdin|awk|sed|cat|tr|sort|bc|rev|wc|tac|cut|paste)\b",
    ),
    reserved=("candidate", "run_test"),
    references=("word", "variable_name", "string_content", "raw_string", "heredoc_body"),
    simplify=_simplify_bash,
    refine=_refine_bash,
)
