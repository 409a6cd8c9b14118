"""Rust: bare rustc, with its standard library shared and three crates prebuilt."""

import re
from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import RUST as GRAMMAR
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
        '-C "link-arg=-B$TOOLCHAIN/linker" -C link-arg=-fno-use-linker-plugin '
        "-C link-arg=-Wl,--no-fork,--no-threads"
    ),
    run='LD_LIBRARY_PATH="$TOOLCHAIN/runtime:$TOOLCHAIN/lib" exec "$PROGRAM/solution"',
)

_CRATES = "--extern md5 --extern rand --extern regex"
_EMPTY_MAIN = re.compile(r"\bfn main\(\) *\{ *\}")
_MAIN = re.compile(r"\bfn\s+main\b")
_TEST = re.compile(r"#\[test\]\s*fn\s+(\w+)")
_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(mod\s+(\w+))")
_ASSERT = re.compile(r"(?<![\w:])assert(?:_eq|_ne)?!")


def lay_out(program: Program) -> Source:
    edition = program.options.get("dialect", "2021")
    flags = f"--edition {edition}" + ("" if edition == "2015" else f" {_CRATES}")
    if program.script:
        return Source({"solution.rs": program.code}, {"FLAGS": f"{flags} -O"})
    # By their whole path, since the program may have macros of the same names.
    tests, calls = _as_functions(_ASSERT.sub(r"::std::\g<0>", program.tests))
    main = f'fn main() {{ {calls} ::std::println!("{program.mark}"); }}'
    code = _EMPTY_MAIN.sub("", program.code, count=1)
    return Source({"solution.rs": f"{code}\n{tests}\n{main}\n"}, {"FLAGS": flags})


def _as_functions(tests: str) -> tuple[str, str]:
    """Tests that are a `main` or have #[test], as plain functions, and the calls of those."""
    if not (names := _TEST.findall(tests)):
        tests, found = _MAIN.subn("fn evalmill_tests", tests, count=1)
        return tests, "evalmill_tests();" * found
    module = f"{found_in[2]}::" if (found_in := _MODULE.search(tests)) else ""
    tests = _TEST.sub(r"pub fn \1", _MODULE.sub(r"\1", tests))
    return tests, " ".join(f"{module}{name}();" for name in names)


LANGUAGE = BuiltLanguage(
    "Rust",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='fn main() { println!("ok"); }\n',
    error=r"\berror(?:\[\w+\])?: (?!aborting due to)(.*)",
    failed_test=r"^assertion .*failed",
    out_of_memory=r"^memory allocation of",
    noise=r"^note: run with .*|^thread 'main' ",
)
