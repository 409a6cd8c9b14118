"""C++: g++, with a precompiled standard library."""

import re
from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import CPP as GRAMMAR
from evalmill_sandbox.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    conda=(
        *("gxx ==12.4.0", "binutils_impl_linux-64 ==2.46.1", "sysroot_linux-64 ==2.28"),
        *("libstdcxx ==16.2.0", "mold ==2.40.4", "libboost-headers ==1.85.0", "openssl ==3.6.5"),
    ),
    setup=Path(__file__).with_name("setup") / "cpp",
    build=(
        'LANG=C exec g++ $FLAGS -pthread -pipe -I "$TOOLCHAIN/pch" -isystem "$TOOLCHAIN/libraries" '
        "--param ggc-min-heapsize=500000 -fmax-errors=3 -fno-diagnostics-show-caret solution.cpp "
        '-o out/solution -B "$TOOLCHAIN/linker" -fno-use-linker-plugin -Wl,--no-fork,--no-threads '
        '-s -L "$TOOLCHAIN/lib" $LIBRARIES'
    ),
    run='LD_LIBRARY_PATH="$TOOLCHAIN/lib" exec "$PROGRAM/solution"',
)

# The precompiled header must come first. After anything but these, that could change the meaning.
_EVERYTHING = re.compile(
    r"\A((?:\s|//[^\n\\]*\n|/\*(?:[^*]|\*(?!/))*\*/|\#[ \t]*include[ \t]*<[\w./]+>)*)"
    r"\#[ \t]*include[ \t]*<bits/stdc\+\+\.h>"
)
_MAIN = re.compile(r"\bint\s+main\s*\([^)]*\)\s*\{")
_REAL_ASSERT = "#undef NDEBUG\n#undef assert\n#include <assert.h>\n#include <stdio.h>\n"


def lay_out(program: Program) -> Source:
    head = program.options.get("prelude", "")
    code, precompiled = (program.code, 0) if head else _EVERYTHING.subn(r"\1", program.code)
    text = f"{'#include <bits/stdc++.h>' if precompiled else head}\n#line 1\n{code}\n\n"
    if not program.script:
        # A destructor runs when main returns, and not when the program exits.
        end = f'struct End {{ ~End() {{ ::puts("{program.mark}"); }} }} evalmill_end;'
        tests = program.tests or "int main() {}"
        text += _REAL_ASSERT + _MAIN.sub(lambda main: f"{main[0]} {end}", tests, count=1)
    flags = f"-std={program.options.get('dialect', 'c++17')} -O{2 if program.script else 0}"
    libraries = "-lcrypto" if "openssl/" in text else ""
    return Source({"solution.cpp": text}, {"FLAGS": flags, "LIBRARIES": libraries})


LANGUAGE = BuiltLanguage(
    "C++",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='#include <bits/stdc++.h>\nint main() { std::cout << "ok"; }\n',
    out_of_memory=r"std::bad_alloc",
    noise=r"^solution: ",
)
