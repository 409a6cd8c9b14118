"""Java: a warm javac, and a new JVM for each run."""

import re
from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import JAVA as GRAMMAR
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

_MAIN = re.compile(r"public\s+static\s+void\s+main\s*\(")
_OWN_CLASS = re.compile(r"\s*(?:(?:public|final)\s+)*class\s")
_NO_TESTS = "class EvalmillTests { public static void main(String[] args) {} }"


def lay_out(program: Program) -> Source:
    if program.script:
        return Source({"solution.java": program.code}, {"FLAGS": "-Xss120m"})
    main = (
        "public static void main(String[] args) throws Throwable { evalmillTests(args); "
        f'java.lang.System.out.println("{program.mark}"); }} public static void evalmillTests('
    )
    tests = _MAIN.sub(main, program.tests or _NO_TESTS, count=1)
    if _OWN_CLASS.match(tests):
        text = f"{program.code}\n{tests}\n"
    else:
        # They are members of the program's last class.
        inside, brace, rest = program.code.rpartition("}")
        text = f"{inside}\n{tests}\n{brace}{rest}\n"
    return Source({"solution.java": text}, {"FLAGS": "-ea -XX:TieredStopAtLevel=1"})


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
