"""Go: its compiler and linker, on a prebuilt standard library and testify."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from evalmill.languages.built import BuiltLanguage, NoTests, Program, Source
from evalmill.languages.trees import Grammar, Item, Kind, text_of, walk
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
_TEST = re.compile(r"^[ \t]*func[ \t]+(Test\w*)[ \t]*\(", re.MULTILINE)
_FOR_TESTS = (
    *("bytes", "crypto/md5", "fmt", "math", "math/rand", "reflect", "regexp", "sort", "strconv"),
    *("strings", "testing", "time", "github.com/stretchr/testify/assert"),
)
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
    if program.tests and not _TEST.search(program.tests):
        raise NoTests("a function whose name starts with Test")
    # A prompt also imports what its tests use, and those are in another file here.
    idle = {p for p in _FOR_TESTS if not program.tests or _uses(program.tests, p)}
    for package in (p for p in idle if _imports(code, p) and not _uses(code, p)):
        code = code.replace(f'"{package}"', f'_ "{package}"', 1)
    tests = "".join(f'{{"{name}", {name}}}, ' for name in _TEST.findall(program.tests))
    files = {
        "solution.go": code,
        "tests.go": _in_main(program.tests, _FOR_TESTS),
        "main.go": _MAIN.replace("MARK", program.mark).replace("TESTS", tests),
    }
    return Source(files, {"VET": "" if program.fair else "1"})


def _in_main(text: str, packages: Iterable[str]) -> str:
    """In package main, with those of the packages that it uses. No line moves."""
    lacking = [p for p in packages if _uses(text, p) and not _imports(text, p)]
    clause = "package main" + "".join(f'; import "{package}"' for package in lacking)
    text, found = _PACKAGE.subn(clause, text, count=1)
    return text if found else f"{clause}; {text}"


def _uses(text: str, package: str) -> bool:
    use = rf"(?<![\w.]){package.rpartition('/')[2]}\.[A-Z]"
    return bool(re.search(use, text) and re.search(use, _NOT_CODE.sub(" ", text)))


def _imports(text: str, package: str) -> bool:
    head = re.split(r"^(?:func|type|var|const)\b", text, maxsplit=1, flags=re.MULTILINE)[0]
    return re.search(rf'(?:^|import|[(;])[ \t]*"{re.escape(package)}"', head, re.M) is not None


def _refine(node: Node, item: Item) -> list[Item]:
    if node.type == "import_declaration" and not item.broken:
        return [_import_of(each) for each in walk(node) if each.type == "import_spec"]
    if item.names == ("init",):
        item = replace(item, kind=Kind.SUPPORT, names=(), head=item.text)
    # A package is used only before a dot: a variable may have its name.
    selectors = (n for n in walk(node) if n.type in ("selector_expression", "qualified_type"))
    firsts = (each.children[0] for each in selectors)
    packages = {f"{text_of(first)}." for first in firsts if not first.child_count}
    return [replace(item, uses=item.uses | packages)]


def _import_of(spec: Node) -> Item:
    path = re.sub(r"/v\d+$", "", text_of(spec.child_by_field_name("path")).strip('"`'))
    name = text_of(spec.child_by_field_name("name")) or path.rpartition("/")[2]
    return Item(Kind.IMPORT, f"import {text_of(spec)}", () if name in "._" else (name,))


def _finish(items: list[Item], function: Item) -> list[Item]:
    used = {word for item in items for word in item.uses}
    used |= {word for i in items if i.broken for word in re.findall(r"\b\w+\.", i.text)}
    return [
        Item(Kind.IMPORT, "package main"),
        *(i for i in items if i.kind is not Kind.IMPORT or not i.names or f"{i.names[0]}." in used),
    ]


GRAMMAR = Grammar(
    package="tree_sitter_go",
    labels=("go", "golang"),
    kinds={
        "package_clause": Kind.IGNORED,
        "import_declaration": Kind.IMPORT,
        "function_declaration": Kind.FUNCTION,
        "method_declaration": Kind.SUPPORT,
        "type_declaration": Kind.TYPE,
        **dict.fromkeys(("var_declaration", "const_declaration"), Kind.VARIABLE),
    },
    script_signs=(r"\bfunc\s+main\b", r"Stdin|stdin|Scan"),
    reserved=("assert",),
    references=("identifier", "type_identifier", "package_identifier"),
    refine=_refine,
    finish=_finish,
)

LANGUAGE = BuiltLanguage(
    "Go",
    GRAMMAR,
    TOOLCHAIN,
    lay_out,
    probe='package main\n\nimport "fmt"\n\nfunc main() { fmt.Println("ok") }\n',
    error=r"^(?:\S*\.go:[\d:]+|runtime\.main_main·f:) (?!too many errors)(.*)",
    failed_test=r"\A(?s:(?!.*^panic: ).*)--- FAIL",
    noise=r" \([\d.]+s\)$|^FAIL$| \+0x\w+$|\((?:\{?0x|\.\.\.).*\)$|^\t(?!solution\.go)\S+\.go:.*",
)
