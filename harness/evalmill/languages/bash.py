"""Bash, with the GNU tools."""

import re
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees import Grammar, Item, Kind, names_of
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=(
        *("bash ==5.2.37", "bc ==1.07.1", "coreutils ==9.11", "findutils ==4.10.0"),
        *("gawk ==5.3.1", "grep ==3.12", "sed ==4.10", "util-linux ==2.42.2"),
    ),
    setup=Path(__file__).with_name("setup") / "bash",
    build="exec bash -n solution.sh",
    interpreted=True,
    run='LANG=C PATH="$PATH:$TOOLCHAIN/$MORE" exec bash "$PROGRAM/solution.sh"',
)


def lay_out(program: Program) -> Source:
    text = program.code
    if not program.script:
        # The tests count on `set -e`, which a `&&` after them would turn off.
        text += f"\n\nunset -f set\n{program.tests}\n[[ $? = 0 ]] && echo {program.mark}\n"
    more = "bin" if program.options.get("dialect") == "no-bc" else "extra"
    return Source({"solution.sh": text}, {"MORE": more})


# The grammar misreads much of what may stand in arithmetic, in tests and in expansions.
_HARD = re.compile(
    rb"""(?<=\$\{) [^{}\n]++ (?=\})
       | (?<=\(\() (?: [^()\n]++ | \( (?: [^()\n]++ | \([^()\n]*+\) )* \) )+ (?=\)\))
       | (?<=\[\[[ ]) [^\n]{1,300}? (?=[ ]\]\])""",
    re.VERBOSE,
)
# Its scanner can crash on a character beyond ASCII.
_ASCII = bytes(range(128)) + b"x" * 128


def _simplify(source: bytes) -> bytes:
    def hide(found: re.Match[bytes]) -> bytes:
        is_loop = found[0].count(b";") == 2 and source[found.start() - 1] == ord("(")
        return (b";;" if is_loop else b"").ljust(len(found[0]), b"x")

    return _HARD.sub(hide, source.translate(_ASCII))


def _refine(node: Node, item: Item) -> list[Item]:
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


GRAMMAR = Grammar(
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
    simplify=_simplify,
    refine=_refine,
)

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
