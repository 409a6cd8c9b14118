"""Java: a warm javac, and a new JVM for each run."""

import re
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, NoTests, Program, Source
from evalmill.languages.trees import Grammar, Item, Kind
from evalmill_sandbox.toolchain import Toolchain

_JAVA = "java -XX:+UseSerialGC -XX:-UsePerfData -XX:ActiveProcessorCount=2 -Xlog:disable"
TOOLCHAIN = Toolchain(
    conda=("openjdk ==17.0.18",),
    debian=(
        (
            "main/j/javatuples/libjavatuples-java_1.2-2_all.deb",
            "b1c886cab2579a6335f1b0af8cd371947a41b090230823435bc7f72b96e593e7",
        ),
    ),
    setup=Path(__file__).with_name("setup") / "java",
    build=(
        f"exec {_JAVA} -XX:TieredStopAtLevel=1 -Xmx1g -Xss16m -XX:+ExitOnOutOfMemoryError "
        '-XX:+DisplayVMOutputToStderr -XX:SharedArchiveFile="$TOOLCHAIN/compiler.jsa" '
        '-cp "$TOOLCHAIN/compiler" Compiler "$TOOLCHAIN/libraries"'
    ),
    warm=True,
    run=(
        f"exec {_JAVA} -XX:+DisplayVMOutputToStderr -Xms32m -Xmx${{MEMORY_MB}}m $FLAGS "
        '-cp "$PROGRAM:$TOOLCHAIN/libraries" "@$PROGRAM/main"'
    ),
)

_MAIN = re.compile(r"public\s+static\s+void\s+main\s*(\([^()]*\))[\w\s,.]*")
_OWN_CLASS = re.compile(r"\s*(?:(?:public|final)\s+)*class\s")
_NO_TESTS = "class EvalmillTests { public static void main(String[] args) {} }"


def lay_out(program: Program) -> Source:
    if program.script:
        return Source({"solution.java": program.code}, {"FLAGS": "-Xss120m"})
    main = (
        "public static void main(String[] args) throws Throwable { evalmillTests(args); "
        f'java.lang.System.out.println("{program.mark}"); }} '
        r"public static void evalmillTests\1 throws Throwable "
    )
    tests, found = _MAIN.subn(main, program.tests or _NO_TESTS, count=1)
    if not found:
        raise NoTests("a method public static void main")
    if _OWN_CLASS.match(tests):
        text = f"{program.code}\n{tests}\n"
    else:
        # They are members of the program's last class.
        inside, brace, rest = program.code.rpartition("}")
        text = f"{inside}\n{tests}\n{brace}{rest}\n"
    return Source({"solution.java": text}, {"FLAGS": "-ea -XX:TieredStopAtLevel=1"})


def _refine(node: Node, item: Item) -> list[Item]:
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


GRAMMAR = Grammar(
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
    refine=_refine,
    finish=_make_static,
)

LANGUAGE = BuiltLanguage(
    "Java",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='class Main { public static void main(String[] args) { System.out.println("ok"); } }\n',
    failed_test=r"java\.lang\.AssertionError",
    out_of_memory=r"OutOfMemoryError",
    noise=r'^Exception in thread "main" |^\s+at java\.base/.*',
)
