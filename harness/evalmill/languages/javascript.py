"""JavaScript: Node, started from a snapshot."""

from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import JAVASCRIPT as GRAMMAR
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
