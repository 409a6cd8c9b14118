"""C++: g++, with a precompiled standard library."""

import re
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, NoTests, Program, Source
from evalmill.languages.trees import WORD, Grammar, Item, Kind, names_of, walk
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=(
        *("gxx ==12.4.0", "binutils_impl_linux-64 ==2.46.1", "sysroot_linux-64 ==2.28"),
        *("libstdcxx ==16.2.0", "mold ==2.40.4", "libboost-headers ==1.85.0", "openssl ==3.6.5"),
    ),
    setup=Path(__file__).with_name("setup") / "cpp",
    build=(
        'export LANG=C; g++ $FLAGS -pthread -pipe -I "$TOOLCHAIN/pch" '
        '-isystem "$TOOLCHAIN/libraries" -fno-canonical-system-headers -fmax-errors=3 '
        "-fno-diagnostics-show-caret --param ggc-min-heapsize=500000 -c solution.cpp && "
        "exec mold --no-fork --no-threads -s -pie --eh-frame-hdr -o out/solution "
        '-dynamic-linker /lib64/ld-linux-x86-64.so.2 -L "$TOOLCHAIN/link" -L "$TOOLCHAIN/lib" '
        "-l:Scrt1.o -l:crti.o -l:crtbeginS.o solution.o $LIBRARIES -lstdc++ -l:libm.so.6 "
        "-l:libgcc_s.so.1 -lgcc -l:libpthread.so.0 -l:libc.so.6 -lc_nonshared "
        "-l:crtendS.o -l:crtn.o"
    ),
    run='LD_LIBRARY_PATH="$TOOLCHAIN/lib" exec "$PROGRAM/solution"',
)

# The precompiled header must come first. After anything but these, that could change the meaning.
_EVERYTHING = re.compile(
    r"\A((?:\s|//[^\n\\]*\n|/\*(?:[^*]|\*(?!/))*\*/|\#[ \t]*include[ \t]*<[\w./]+>)*)"
    r"\#[ \t]*include[ \t]*<bits/stdc\+\+\.h>"
)
_MAIN = re.compile(r"\bint\s+main\s*\([^)]*\)\s*\{")
_REAL_ASSERT = "#undef NDEBUG\n#undef assert\n#include <assert.h>\n"


def lay_out(program: Program) -> Source:
    head = program.options.get("prelude", "")
    code, precompiled = (program.code, 0) if head else _EVERYTHING.subn(r"\1", program.code)
    text = f"{'#include <bits/stdc++.h>' if precompiled else head}\n#line 1\n{code}\n\n"
    if not program.script:
        # A destructor runs when main returns, and not when the program exits.
        end = f'struct End {{ ~End() {{ __builtin_puts("{program.mark}"); }} }} evalmill_end;'
        if not _MAIN.search(tests := program.tests or "int main() {}"):
            raise NoTests("a function int main()")
        text += _REAL_ASSERT + _MAIN.sub(lambda main: f"{main[0]} {end}", tests, count=1)
    flags = f"-std={program.options.get('dialect', 'c++17')} -O{2 if program.script else 0}"
    libraries = " ".join(["-lusual"] * precompiled + ["-lcrypto"] * ("openssl/" in text))
    return Source({"solution.cpp": text}, {"FLAGS": flags, "LIBRARIES": libraries})


_WRAPPERS = ("template_declaration", "linkage_specification", "preproc_if", "preproc_ifdef")
_TEST_HEADER = re.compile(r"gtest|catch|doctest")


def _refine(node: Node, item: Item) -> list[Item]:
    if node.type in _WRAPPERS:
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
    return [] if item.kind is Kind.IMPORT and _TEST_HEADER.search(item.text) else [item]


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


GRAMMAR = Grammar(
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
        **dict.fromkeys(("using_declaration", "concept_definition", *_WRAPPERS), Kind.SUPPORT),
        **dict.fromkeys(("namespace_definition", "namespace_alias_definition"), Kind.SUPPORT),
    },
    script_signs=(r"\bmain\s*\(", r"cin\b|scanf|getline|getchar|gets|read|stdin"),
    references=("identifier", "type_identifier", "namespace_identifier", "preproc_arg"),
    reserved=("issame",),
    overloads=True,
    refine=_refine,
    finish=_finish_cpp,
)

LANGUAGE = BuiltLanguage(
    "C++",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='#include <bits/stdc++.h>\nint main() { std::cout << "ok"; }\n',
    out_of_memory=r"std::bad_alloc",
    noise=r"^solution: ",
)
