"""Bash, with the GNU tools."""

from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import BASH as GRAMMAR
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=(
        *("bash ==5.2.37", "bc ==1.07.1", "coreutils ==9.11", "findutils ==4.10.0"),
        *("gawk ==5.3.1", "grep ==3.12", "sed ==4.10", "util-linux ==2.42.2"),
    ),
    setup=Path(__file__).with_name("setup") / "bash",
    build="exec bash -n solution.sh",
    interpreted=True,
    run='PATH="$PATH:$TOOLCHAIN/$MORE" exec bash "$PROGRAM/solution.sh"',
)


def lay_out(program: Program) -> Source:
    text = program.code
    if not program.script:
        # The tests count on `set -e`, which a `&&` after them would turn off.
        text += f"\n\nunset -f set\n{program.tests}\n[[ $? = 0 ]] && echo {program.mark}\n"
    more = "bin" if program.options.get("dialect") == "no-bc" else "extra"
    return Source({"solution.sh": text}, {"MORE": more})


LANGUAGE = BuiltLanguage(
    "Bash",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe="echo ko | rev\n",
    comment="#",
    error=r"^solution\.sh: line \d+: (?!`|warning)(.*)",
    failed_test=r"\A\Z",
    out_of_memory=r"cannot allocate",
)
