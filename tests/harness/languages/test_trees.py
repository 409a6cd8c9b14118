"""Finding a function in replies as models write them."""

import pytest

from evalmill.languages.trees import find_function
from evalmill.languages.trees.grammars import BASH, CPP, GO, JAVA, JAVASCRIPT, RUST, TYPESCRIPT
from evalmill.languages.trees.parsing import parse

TASKS = {
    "cpp": (CPP, "#include<assert.h>\n#include<bits/stdc++.h>\n// Doubles\nlong twice(long n) {\n"),
    "java": (
        JAVA,
        "import java.util.*;\nclass Problem {\n    public static long twice(long n) {\n",
    ),
    "js": (JAVASCRIPT, "// Doubles\nfunction twice(n){\n"),
    "ts": (TYPESCRIPT, "// Doubles\nfunction twice(n: number): number {\n"),
    "rust": (RUST, "fn main(){}\nuse std::cmp::{max, self};\nfn twice(n: isize) -> isize {\n"),
    "go": (GO, 'package a_test\nimport (\n"testing"\n"fmt"\n)\nfunc twice(n int) int {\n'),
    "sh": (BASH, "#!/bin/bash\n# $1 is an integer\ntwice() {\n"),
}


def find(language, reply, continues=False):
    grammar, prompt = TASKS[language]
    return find_function(
        grammar, reply.replace("```L", f"```{language}"), prompt, "twice", continues
    )


def fenced(*blocks):
    return "\nAnd then, as you can see:\n".join(f"```L\n{block}\n```" for block in blocks)


# A language, a right reply, and what the code must hold. It may never hold "DROP".
RIGHT = {
    "helper after": (
        "cpp",
        fenced(
            "long twice(long n) { return add(n, n); }\nlong add(long a, long b) { return a+b; }"
        ),
        ["long add(long a, long b);"],
    ),
    "operators and macros": (
        "cpp",
        fenced(
            "#include <vector>\n#define TWO 2\nusing namespace std;\nenum { ONE = 1 };\n"
            "struct P { long v; long get(); };\nlong P::get() { return v; }\n"
            "P operator+(P a, P b) { return {a.v + b.v}; }\nvector<int> ones(TWO, ONE);\n"
            "template <class T> T same(T a) { return a; }\n"
            "long twice(long n) { return same(P{n} + P{n}).get() * ones[0]; }\n"
            "void check() { twice(DROP); }\n#ifdef LOCAL\nint main() { DROP; }\n#endif"
        ),
        ["#include<bits/stdc++.h>\n#include <vector>", "operator+", "P::get", "ones(TWO, ONE);"],
    ),
    "overloads": (
        "cpp",
        fenced(
            "long f(long a, long b) { return a + b; }\nlong f(long a) { return f(a, a); }",
            "long twice(long n) { return f(n); }",
            '#include "DROP.h"\nlong twice(long n);\nint main() { twice(DROP); }',
        ),
        ["f(long a, long b)", "f(long a)"],
    ),
    "brace missing before main": (
        "cpp",
        fenced("long twice(long n) {\n    return 2 * n;\n\nint main() {\n    twice(DROP);\n}"),
        ["2 * n"],
    ),
    "draft and stub": (
        "cpp",
        fenced(
            "long twice(long n) { return DROP; }",
            "long twice(long n) { return 2 * n; }",
            "long twice(long n) {\n  // ... as above DROP\n}\nint main() {}",
        ),
        ["2 * n"],
    ),
    "body with an include": ("cpp", fenced("#include <map>\n    return 2 * n;"), ["<map>\n\nlong"]),
    "another language first": (
        "cpp",
        "```python\ndef twice(n):\n    return DROP\n```\n" + fenced("return 2 * n;\n}"),
        ["2 * n"],
    ),
    "reasoning and a second turn": (
        "cpp",
        "So <think>long twice(long n) { DROP; }</think>\nlong twice(long n) { return 2 * n; }"
        "<|im_end|>\nlong twice(long n) { DROP; }",
        ["2 * n"],
    ),
    "fences in a list": (
        "cpp",
        "1. Write this: ```L\n   long twice(long n) { return 2 * n; }```\n2. Then DROP it.",
        ["2 * n"],
    ),
    "cut off in main": (
        "cpp",
        '```L\nlong twice(long n) { return 2 * n; }\nint main() {\n  if (twice(1)) { puts("DROP',
        ["2 * n"],
    ),
    "class Main holds it": (
        "java",
        fenced(
            "package DROP;\nimport java.util.*;\npublic class Main {\n    static long[] k = {0};\n"
            "    static { k[0] = 2; }\n"
            "    public static long twice(long n) { return Main.k[0] * new Box(n).v; }\n"
            "    public static void main(String[] a) { DROP(); }\n}\n"
            "public class Box { long v; Box(long v) { this.v = v; } }"
        ),
        ["}\n\npublic class Problem {", "Problem.k[0]", "k[0] = 2"],
    ),
    "instance method": (
        "java",
        fenced(
            "class Solution {\n    public long twice(long n) { return add(n); }\n"
            "    private long add(long n) { return n + n; }\n}\n"
            "public class Problem { public static void main(String[] a) { DROP(); } }"
        ),
        ["static public long twice"],
    ),
    "bare methods": (
        "java",
        fenced(
            "private static final long K = 2;\npublic static long twice(long n) { return K * n; }\n"
            "public static void main(String[] a) { DROP(); }\n}"
        ),
        ["class Problem {\nprivate static final long K"],
    ),
    "cut off in a class": (
        "java",
        "```L\nclass Problem {\n    static long twice(long n) {\n        return 2 * n;\n    }\n"
        "    public static void main(String[] a) {\n        assert(twice(DROP",
        ["2 * n"],
    ),
    "helper in class Main": (
        "java",
        fenced(
            "class Problem { static long twice(long n) { return Main.two() * n; } }\n"
            "public class Main { static long two() { return 2; } }"
        ),
        ["Main_.two()"],
    ),
    "one class over several blocks": (
        "java",
        fenced(
            "class Problem { static long add(long n) { return n + n; } }",
            "class Solution { static long twice(long n) { return Problem.add(n); } }",
            "class Solution { public static void main(String[] a) { twice(DROP); } }",
        ),
        ["n + n"],
    ),
    "a wider int": (
        "cpp",
        "Solution\n#define int long long\nint twice(int n) { return 2 * n; }\nsigned main() {}",
        ["#undef int"],
    ),
    "setting up": (
        "js",
        fenced(
            "const table = [];\nfor (let i = 0; i < 9; i++) table.push(2 * i);\n"
            "function more() { table[9] = 18; }\nmore();\n"
            "Array.prototype.pick = function (i) { return this[i]; };\n"
            "function twice(n) { const result = table.pick(n); return result + twice.zero; }\n"
            "twice.zero = 0;\nconst result = twice(DROP);\nconsole.log(table, DROP);\n"
            "function test() { DROP; }\ntest();\nmodule.exports = { twice, DROP };"
        ),
        ["table.push", "more();", "prototype.pick", "twice.zero = 0"],
    ),
    "names that tests have": (
        "js",
        fenced(
            "const assert = require('assert');\nconst test = (n) => /\\d/.test(n);\n"
            "export const twice = (n) => { assert(test(n)); return 2 * n; };\nexport default twice;"
        ),
        ["assert_(test_(n))", "/.test(n)"],
    ),
    "exported": (
        "js",
        fenced("module.exports = function twice(n) { return 2 * n; };"),
        ["var twice"],
    ),
    "a local with the function's name": (
        "js",
        "  const twice = 2 * n;\n  return twice;\n}\n\nconsole.log(twice(DROP));",
        ["function twice(n){", "return twice"],
    ),
    "inline": ("js", "`const twice = (n) => 2 * n;`", ["2 * n"]),
    "a fence in a string": ("js", fenced('function twice(n) { "```"; return 2 * n; }'), ["2 * n"]),
    "types": (
        "ts",
        fenced(
            "import * as DROP from 'assert';\ndeclare var require: any;\nexport type N = number;\n"
            "export function twice(n: N): N;\n"
            "export function twice(n: any): any { return 2 * n; }\n"
            "DROP.equal(twice(1), 2);"
        ),
        ["type N", "twice(n: N): N;"],
    ),
    "imports and impls": (
        "rust",
        fenced(
            "#![allow(unused)]\n//! DROP\nuse std::{cmp, collections::HashMap};\n"
            "/// ```\n/// DROP\n/// ```\n#[derive(Clone, Copy)]\nstruct P(isize);\n"
            "impl P { fn get(self) -> isize { self.0 } }\nconst K: isize = 2;\n"
            "macro_rules! same { ($a:expr) => { $a }; }\nthread_local!(static Z: isize = 0);\n"
            "fn max(a: isize) -> isize { a }\npub fn twice(n: isize) -> isize {\n"
            '    same!(max(P(n).get())) * format!("{K}").parse::<isize>().unwrap()\n}\n'
            "#[test]\nfn works() { DROP }\n#[cfg(test)]\nmod tests { use DROP; }\n"
            "fn main() { DROP }\nprintln!(DROP);"
        ),
        ["#![allow(unused)]\nuse std::cmp;\nuse std::collections::HashMap;\n\n#[derive", "const K"],
    ),
    "an expression": ("rust", "    2 * n", ["2 * n\n}"]),
    "unused imports": (
        "go",
        fenced(
            'package main\nimport (\n"strings"\n"fmt"\n"sort"\n)\nvar (\nk = 0\n)\n'
            "func init() { k = 2 }\ntype box []int\nfunc (b box) first() int { return b[0] }\n"
            "func twice(n int) int { strings := box{n}; sort.Ints(strings); return k * n }"
            "\nfunc TestIt(t *testing.T) { DROP() }\nfunc main() { fmt.Println(DROP) }"
        ),
        ['package main\nimport "sort"\n\nvar', "func init", "first()"],
    ),
    "usage lines": (
        "sh",
        fenced(
            "#!/bin/bash\nshopt -s extglob\ndeclare -A k\nk[two]=2\ncandidate() { echo $1; }\n"
            "function twice {\n  result=$(( 10#$(candidate $1) * ${k[two]} ))\n"
            '  echo "$result"\n}\n'
            'if [ $# -eq 0 ]; then exit DROP; fi\nresult=$(twice DROP)\necho "$result" DROP',
            "chmod +x DROP.sh\n./DROP.sh 4",
        ),
        ["shopt", "declare -A k", "k[two]=2", "$(candidate_ $1)"],
    ),
    "a body among prose": ("sh", "Here's the body:\necho $(($1 * 2))\nThat's all, DROP.", ["* 2"]),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_reply_gives_only_what_it_needs(name):
    language, reply, wanted = RIGHT[name]
    code = find(language, reply)
    assert [part for part in wanted if part not in code] == [], code
    assert "DROP" not in code and "So\n" not in code
    assert not parse(TASKS[language][0], code.encode()).root.has_error


@pytest.mark.parametrize("language", TASKS)
@pytest.mark.parametrize("continues", [False, True])
@pytest.mark.parametrize("reply", ["", " \n", "I can't help with that.", "Sorry.", "```\n```"])
def test_a_reply_without_code_gives_nothing(language, reply, continues):
    assert find(language, reply, continues) == ""


@pytest.mark.parametrize(
    ("language", "code", "fault"),
    [
        ("cpp", "long twice(long n) { return 2 * n }", "2 * n }"),
        ("cpp", "long twice(long n {\n  return 2 * n;\n}", "long n {"),
        ("cpp", "long f() { return (; }\nlong twice(long n) { return f(); }", "(;"),
        ("cpp", "long twice(long n) {\n  if (n) { n++; } }\n  return n;\n}", "return n;"),
        ("java", "class Problem {\n static long twice(long n) {\n  return (2 * ", "(2 *"),
        ("java", "  while (n > 0)\n   n--;\n      }\n      return f(n).g();\n    }\n}", "return f"),
        ("java", "return 2 * ;", "2 * ;"),
        ("js", "function twice(n) {\n  if (n) { n++; } }\n  n--;\n}", "}"),
        ("js", "const twice = (n) => { return [2 * n; }", "[2 * n;"),
        ("rust", "fn twice(n: isize) -> isize { let = 2; n }", "let = 2"),
        ("go", "func twice(n int) int {\n  for ( {\n  return n\n}", "for ( {"),
        ("sh", "twice() {\n  if true; then\n  echo 1\n}", "if true"),
    ],
)
def test_a_syntax_error_is_left_for_the_compiler(language, code, fault):
    found = find(language, fenced(code))
    assert fault in found
    assert parse(TASKS[language][0], found.encode()).root.has_error


def test_an_else_outside_its_method_is_not_dropped():
    body = "if (n > 0)\n  return 1;\n} else {\n  return twice(n + 1);\n}\n}\n}"
    assert "twice(n + 1)" in find("java", body, continues=True)


def test_a_broken_last_definition_is_not_swapped_for_a_draft():
    drafts = fenced("long twice(long n) { return 1; }", "long twice(long n) { return 2 * ; }")
    assert "2 * ;" in find("cpp", drafts)


def test_a_function_of_another_name_is_still_code():
    assert "doubled" in find("java", fenced("class Problem { static void doubled() {} }"))
    assert "doubled" in find("js", fenced("function doubled(n) { return 2 * n; }"))


def test_a_completion_keeps_its_helpers_and_its_first_definition():
    reply = (
        "  return add(n);\n}\nfunction add(n) { return n + n; }\nfunction other() { DROP; }\n"
        "function twice(n) { return DROP; }\nfunction cut(a) { if (DROP"
    )
    code = find("js", reply, continues=True)
    assert "n + n" in code and "DROP" not in code


def test_the_prompts_helpers_stay_unless_the_reply_has_its_own():
    prompt = "const a = () => 1\nconst b = () => 2\nconst real = (n) => {\n"
    reply = fenced("function b() { return 3 }\nfunction real(n) { return n }").replace("L", "js")
    code = find_function(JAVASCRIPT, reply, prompt, "misnamed", False)
    assert "a = () => 1" in code and "return 3" in code and "=> 2" not in code
