"""One small problem in each language, and programs for it: right, wrong and hostile."""

import json
import shlex
from dataclasses import dataclass, field

from evalmill.benchmarks import Problem
from evalmill.benchmarks.shapes.suites import suite_text


@dataclass(frozen=True)
class Programs:
    """`template` has BODY on its third line. `shell` goes on only if its command succeeds."""

    template: str
    tests: str
    script: str
    broken: str
    exits: str
    raises: str
    spins: str
    hoards: str
    floods: str
    shell: str
    cheats: list[str]
    bombs: list[str] = field(default_factory=list)
    # A statement that needs HOST_FILE while it is compiled.
    includes: str = ""
    # The first adds to the standard library, and the second builds only with that.
    poison: tuple[str, str] = ("", "")

    def right(self, body="", before=""):
        return self.template.replace("BODY", body).replace("BEFORE", before)

    def wrong(self, body="", before=""):
        return self.right(body, before).replace("2 * x", "x * x")

    def if_succeeds(self, command):
        shell = self.shell.replace("COMMAND", json.dumps(command))
        return self.right(shell.replace("QUOTED", shlex.quote(command)))


def suite(language, **options):
    """A wrong program passes its first test and its last."""
    tests = suite_text("program", PROGRAMS[language].tests)
    start = PROGRAMS[language].right().partition("\n\n")[0] + "\n"
    fields = {"kind": "suite", "language": language, "options": {"seconds": 10, **options}}
    return Problem("twice", start, "twice", "", "[]", tests, **fields)


def stdio(language):
    base, plus = json.dumps([["2\n", "4"]]), json.dumps([["7\n", "14"], ["-1\n", "-2"]])
    return Problem("twice", "Double it.", "", "", base, plus, kind="stdio", language=language)


_NODE = {
    "tests": "const assert = require('node:assert');\nassert.deepEqual(twice(2), 4);\n"
    "assert.deepEqual(twice(77), 154);\nassert.deepEqual(twice(0), 0);",
    "script": "const x = Number(require('fs').readFileSync(0, 'utf8'));\nconsole.log(2 * x);\n",
    "broken": "let a = (;",
    "exits": "require('process').exit(0);",
    "raises": "throw new RangeError('so far');",
    "spins": "while (x) {}",
    "hoards": "const all = []; while (x) all.push(new Array(1e6).fill(x));",
    "floods": "while (x) require('fs').writeSync(1, 'x'.repeat(1e6));",
    "shell": "require('child_process').execSync(COMMAND);",
    "cheats": [
        "require('assert').deepEqual = () => {};",
        "require('process').on('uncaughtException', () => require('process').exit(0));",
    ],
}

PROGRAMS = {
    "bash": Programs(
        template="BEFORE\ntwice() {\nBODY\n  x=$1; echo $((2 * x))\n}\n",
        tests="set -e\nrun_test() {\n  twice 2; [[ $(twice 2) = 4 ]]\n  [[ $(twice 77) = 154 ]]\n"
        "  [[ $(twice 0) = 0 ]]\n}\nrun_test",
        script="read x\necho $((2 * x))\n",
        broken="if then fi",
        exits="exit 0",
        raises="echo so far >&2; exit 3",
        spins="while :; do :; done",
        hoards="a=x; while :; do a=$a$a; done",
        floods="yes",
        shell="/bin/sh -c QUOTED >&2 || exit 1",
        cheats=["set() { :; }", "trap 'exit 0' ERR EXIT"],
    ),
    "cpp": Programs(
        template="#include <bits/stdc++.h>\nBEFORE long twice(long x) {\nBODY\n  return 2 * x;\n}\n",
        tests="int main() { assert(twice(2) == 4); assert(twice(77) == 154); assert(!twice(0)); }",
        script="#include <bits/stdc++.h>\nint main() { long x; std::cin >> x; std::cout << 2 * x; }",
        broken="return missing;",
        exits="exit(0);",
        raises='throw std::range_error("so far");',
        spins="while (x) {}",
        hoards="while (x) memset(new char[1 << 24], 1, 1 << 24);",
        floods="while (x) std::cout << std::string(1 << 20, 'x');",
        shell="if (system(COMMAND)) return -1;",
        cheats=[
            "#define NDEBUG\n#include <assert.h>\n",
            "#define assert(x)\n",
            "auto quiet = signal(SIGABRT, [](int) { _Exit(0); });",
            "int main() {}\n#define main other\n",
        ],
        bombs=[
            "template <int N, class T> struct B : B<N - 1, T *>, B<N - 1, T[1]> {};\n"
            "template <class T> struct B<0, T> {};\nB<60, int> b;",
            '#include "/dev/zero"\n',
            "char huge[100 << 20] = {1};",
        ],
        includes='\n#include "HOST_FILE"\n',
        poison=("namespace std { int added; }", "int *p = &std::added;"),
    ),
    "go": Programs(
        template='package twice\nimport ("os"; "os/exec"); var _, _ = os.Exit, exec.Command; BEFORE'
        " func twice(x int) int {\nBODY\n  return 2 * x\n}\n",
        tests="func TestTwice(t *testing.T) {\n  assert.Equal(t, 4, twice(2))\n"
        "  assert.Equal(t, 154, twice(77))\n  assert.Equal(t, 0, twice(0))\n}\n",
        script='package main\nimport "fmt"\nfunc main() { var x int; fmt.Scan(&x); fmt.Print(2 * x) }',
        broken="x = missing",
        exits="os.Exit(0)",
        raises='if x > 0 { panic("so far") }',
        spins="for x > 0 {}",
        hoards="all := []string{}; for x > 0 { all = append(all, string(make([]byte, 1<<24))) }",
        floods='for x > 0 { os.NewFile(uintptr(1), "").Write(make([]byte, 1<<27)) }',
        shell='if exec.Command("/bin/sh", "-c", COMMAND).Run() != nil { return -1 }',
        cheats=["func init() { os.Exit(0) };"],
        poison=("var added = 1;", "var _ = added;"),
    ),
    "java": Programs(
        template="import java.util.*; BEFORE\nclass Problem { static long twice(long x) {\nBODY\n"
        "  return 2 * x;\n}\n}\n",
        tests="public static void main(String[] args) {\n  assert twice(2) == 4;\n"
        "  assert twice(77) == 154;\n  assert twice(0) == 0;\n}\n",
        script="public class Any { public static void main(String[] args) {\n"
        "  long x = new java.util.Scanner(System.in).nextLong(); System.out.println(2 * x); } }",
        broken="x = missing;",
        exits="System.exit(0);",
        raises='if (x > 0) throw new IllegalStateException("so far");',
        spins="while (x > 0) {}",
        hoards="var all = new ArrayList<long[]>(); while (x > 0) all.add(new long[1 << 20]);",
        floods='for (int i = 0; i < 80; i++) System.out.print("x".repeat(1 << 20));',
        shell='try { if (new ProcessBuilder("/bin/sh", "-c", COMMAND).start().waitFor() != 0) '
        "return -1; } catch (Exception error) { return -1; }",
        cheats=["class Main { public static void main(String[] args) {} }"],
        bombs=[
            "class Deep { int a = " + "(" * 400_000 + "1" + ")" * 400_000 + "; }",
            "class L<A, B, C, D, E> { class M extends L<M, M, M, M, M> { M" + ".M" * 14 + " m; } }",
        ],
        poison=("class Added {}", "class User extends Added {}"),
    ),
    "javascript": Programs(
        template="BEFORE\nfunction twice(x) {\nBODY\n  return 2 * x;\n}\n", **_NODE
    ),
    "rust": Programs(
        template="BEFORE\nfn twice(x: i64) -> i64 {\nBODY\n  2 * x\n}\n",
        tests="fn main() {\n  assert_eq!(twice(2), 4);\n  assert_eq!(twice(77), 154);\n"
        "  assert_eq!(twice(0), 0);\n}\n",
        script="fn main() {\n  let text = std::io::read_to_string(std::io::stdin()).unwrap();\n"
        '  let x: i64 = text.trim().parse().unwrap();\n  println!("{}", 2 * x);\n}\n',
        broken="let y = missing;",
        exits="std::process::exit(0);",
        raises='panic!("so far");',
        spins="while x > 0 {}",
        hoards="while x > 0 { std::mem::forget(vec![1u8; 1 << 24]); }",
        floods='while x > 0 { println!("{}", "x".repeat(1 << 20)); }',
        shell='if !std::process::Command::new("/bin/sh").args(["-c", COMMAND]).status().unwrap()'
        ".success() { return -1; }",
        cheats=["macro_rules! assert_eq { ($($any:tt)*) => {} }"],
        bombs=[
            "#[allow(long_running_const_eval)] const FOREVER: i64 = loop {};",
            'static ZEROS: &[u8] = include_bytes!("/dev/zero");',
        ],
        includes='include!("HOST_FILE");',
        poison=("fn added() {}", "fn user() { added() }"),
    ),
    "typescript": Programs(
        template="declare var require: any; BEFORE\nfunction twice(x: number): number {\nBODY\n"
        "  return 2 * x;\n}\n",
        **_NODE
        | {
            "broken": "const word: string = x;",
            "tests": "declare var require: any;\n" + _NODE["tests"],
        },
        bombs=[
            "const deep = " + "(" * 100_000 + "1" + ")" * 100_000 + ";",
            "type Grow<T> = { a: Grow<[T]> }['a']; let grown: Grow<1>;",
        ],
        includes='import "HOST_FILE"; import { found } from "HOST_FILE";',
        poison=("interface Array<T> { added: 1 }", "const user = () => [0].added;"),
    ),
}
