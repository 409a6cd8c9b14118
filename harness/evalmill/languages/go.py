"""Go: its compiler and linker, on a prebuilt standard library and testify."""

import re
from collections.abc import Iterable
from pathlib import Path

from evalmill.languages.built import BuiltLanguage, Program, Source
from evalmill.languages.trees.grammars import GO as GRAMMAR
from evalmill_sandbox.toolchain import Toolchain

# Those of `go test`, which fails a program that they object to.
_VET = "-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -stringintconv"
TOOLCHAIN = Toolchain(
    conda=("go-nocgo ==1.22.12",),
    debian=(
        (
            "main/g/golang-testify/golang-github-stretchr-testify-dev_1.8.1-1_all.deb",
            "214a31391cf60e1d1abd9f218cb5134a1fd646340a147a04c2d95a981024a305",
        ),
        (
            "main/g/golang-github-davecgh-go-spew/golang-github-davecgh-go-spew-dev_1.1.1-3_all.deb",
            "7471fa721ba94220f06808b5e78825f3669815db1618a1dfd58220c1de916ae1",
        ),
        (
            "main/g/golang-github-pmezard-go-difflib/"
            "golang-github-pmezard-go-difflib-dev_1.0.0-3_all.deb",
            "e40784b6b23b94127c81010189ad0bc582c20b3bbdc145aa8a52c9622f8192f9",
        ),
        (
            "main/g/golang-gopkg-yaml.v3/golang-gopkg-yaml.v3-dev_3.0.1-3_all.deb",
            "3ad4febd49700bc670f0f143f3291ecab4e032cc227d69521bacadbc493cfbbe",
        ),
    ),
    setup=Path(__file__).with_name("setup") / "go",
    build=(
        "export GOMAXPROCS=1 GOGC=400; compile -p main -complete -dwarf=false "
        '-I "$TOOLCHAIN/pkg" -trimpath "$PWD" -pack -o main.a *.go && '
        'if [ "$VET" ]; then /bin/ln -s "$TOOLCHAIN/pkg" && '
        f'vet {_VET} "$TOOLCHAIN/vet.cfg"; fi && '
        'exec link -L "$TOOLCHAIN/pkg" -s -w -o out/solution main.a'
    ),
    run='GOMAXPROCS=2 exec "$PROGRAM/solution"',
)

_PACKAGE = re.compile(r"^[ \t]*package[ \t]+\w+", re.MULTILINE)
_NOT_CODE = re.compile(r'//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"?|`[^`]*+`?')
_TEST = re.compile(r"^func (Test\w*)\(", re.MULTILINE)
_FOR_TESTS = (
    *("bytes", "crypto/md5", "fmt", "math", "math/rand", "reflect", "regexp", "sort", "strconv"),
    *("strings", "testing", "time", "github.com/stretchr/testify/assert"),
)
# A prompt imports these for its tests, which are in another file here.
_IN_USE = {"fmt": "var _ = fmt.Sprint\n", "testing": "var _ testing.T\n"}
_MAIN = """package main

import (evalmillOS "os"; evalmillTesting "testing")

func main() {
    output := evalmillOS.Stdout
    evalmillOS.Stdout = evalmillOS.Stderr
    end := func(*evalmillTesting.T) { output.WriteString("MARK") }
    all := func(string, string) (bool, error) { return true, nil }
    evalmillTesting.Main(all, []evalmillTesting.InternalTest{TESTS{"End", end}}, nil, nil)
}
"""


def lay_out(program: Program) -> Source:
    code = _in_main(program.code, program.options.get("imports", ()))
    if program.script:
        return Source({"solution.go": code})
    code += "\n" + "".join(use for name, use in _IN_USE.items() if _imports(code, name))
    tests = "".join(f'{{"{name}", {name}}}, ' for name in _TEST.findall(program.tests))
    files = {
        "solution.go": code,
        "tests.go": _in_main(program.tests, _FOR_TESTS),
        "main.go": _MAIN.replace("MARK", program.mark).replace("TESTS", tests),
    }
    return Source(files, {"VET": "" if program.fair else "1"})


def _in_main(text: str, packages: Iterable[str]) -> str:
    """In package main, with those of the packages that it uses. No line moves."""
    used = set(re.findall(r"(?<![\w.])([a-z]\w*+)\.[A-Z]", _NOT_CODE.sub(" ", text)))
    lacking = [p for p in packages if p.rpartition("/")[2] in used and not _imports(text, p)]
    clause = "package main" + "".join(f'; import "{package}"' for package in lacking)
    text, found = _PACKAGE.subn(clause, text, count=1)
    return text if found else f"{clause}; {text}"


def _imports(text: str, package: str) -> bool:
    head = re.split(r"^(?:func|type|var|const)\b", text, maxsplit=1, flags=re.MULTILINE)[0]
    return re.search(rf'(?:^|import|[(;])[ \t]*"{re.escape(package)}"', head, re.M) is not None


LANGUAGE = BuiltLanguage(
    "Go",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='package main\n\nimport "fmt"\n\nfunc main() { fmt.Println("ok") }\n',
    error=r"^(?:\S*\.go:[\d:]+|runtime\.main_main·f:) (?!too many errors)(.*)",
    failed_test=r"\A(?s:(?!.*^panic: )).*^--- FAIL",
    noise=r" \([\d.]+s\)$|^FAIL$| \+0x\w+$|\((?:\{?0x|\.\.\.).*\)$|^\t(?!solution\.go)\S+\.go:.*",
)
