"""Rust: bare rustc, with its standard library shared and three crates prebuilt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, NoTests, Program, Source
from evalmill.languages.trees import Grammar, Item, Kind, text_of
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=(
        *("rust ==1.85.1", "gcc_impl_linux-64 ==12.4.0", "binutils_impl_linux-64 ==2.46.1"),
        *("sysroot_linux-64 ==2.28", "mold ==2.40.4"),
    ),
    setup=Path(__file__).with_name("setup") / "rust",
    build=(
        "exec rustc solution.rs $FLAGS -o out/solution --error-format short -A warnings "
        '-L "$TOOLCHAIN/crates" -C codegen-units=1 -C prefer-dynamic -C strip=symbols '
        '-C linker=mold -C linker-flavor=ld -L "native=$TOOLCHAIN/link" '
        "-C 'link-args=--no-fork --no-threads -dynamic-linker /lib64/ld-linux-x86-64.so.2 "
        "-l:Scrt1.o -l:crti.o -lc_nonshared -l:crtn.o'"
    ),
    run='LD_LIBRARY_PATH="$TOOLCHAIN/runtime:$TOOLCHAIN/lib" exec "$PROGRAM/solution" $ARGUMENTS',
)

_CRATES = "--extern md5 --extern rand --extern regex"
_MAIN = re.compile(r"\bfn\s+main\b")
_ASSERT = re.compile(r"(?<![\w:])assert(?:_eq|_ne)?!")


def lay_out(program: Program) -> Source:
    edition = program.options.get("dialect", "2021")
    flags = f"--edition {edition}" + ("" if edition == "2015" else f" {_CRATES}")
    if program.script:
        return Source({"solution.rs": program.code}, {"FLAGS": f"{flags} -O"})
    # By their whole path, since the program may have macros of the same names.
    tests, end = _ASSERT.sub(r"::std::\g<0>", program.tests), f'::std::println!("{program.mark}")'
    if _MAIN.search(tests):
        tests = _MAIN.sub("fn evalmill_tests", tests, count=1)
        tests += f"\nfn main() {{ evalmill_tests(); {end} }}"
        return Source({"solution.rs": f"{program.code}\n{tests}\n"}, {"FLAGS": flags})
    if tests and "#[test]" not in tests:
        raise NoTests("a function main, or one with #[test]")
    # They run one by one, in the order of their names.
    tests += f"\n#[test] fn zzzz_evalmill_end() {{ {end} }}"
    variables = {"FLAGS": f"{flags} --test", "ARGUMENTS": "--test-threads 1 --nocapture --quiet"}
    return Source({"solution.rs": f"{program.code}\n{tests}\n"}, variables)


def _paths_of(tree: Node) -> Iterator[str]:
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


def _refine(node: Node, item: Item) -> list[Item]:
    if re.match(r"\s*(?:#\[[^\]]*+\]\s*){0,4}#\[(?:cfg\(test\)|test)\]", item.text):
        return []
    if item.broken:
        return [item]
    if node.type == "use_declaration" and (tree := node.child_by_field_name("argument")):
        # One for each name, since a name may be imported only once.
        paths = [(path, re.split(r"[:\s]", path)[-1]) for path in _paths_of(tree)]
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


GRAMMAR = Grammar(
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
    refine=_refine,
    finish=_crate_attributes_first,
)

LANGUAGE = BuiltLanguage(
    "Rust",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='fn main() { println!("ok"); }\n',
    error=r"\berror(?:\[\w+\])?: (?!aborting due to)(.*)",
    failed_test=r"^assertion .*failed",
    out_of_memory=r"^memory allocation of",
    noise=r"^note: run with .*|^thread '.*?' ",
)
