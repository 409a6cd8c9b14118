"""Small rows of MultiPL-E and HumanEvalPack, with a problem of our own."""

_MULTIPL_E = {
    "sh": (
        "#!/bin/bash\n# Print twice $1.\ntwice() {\n",
        '}\n\ncandidate() {\n    twice "$@"\n}\n\nset -e\n[[ $(candidate "4") = "8" ]]\n',
        ["\n}"],
    ),
    "js": (
        "// Twice n.\nfunction twice(n){\n",
        "const assert = require('node:assert');\nlet candidate = twice;\n"
        "assert.deepEqual(candidate(4), 8);",
        ["\nfunction ", "\n//"],
    ),
    "java": (
        "class Problem {\n    // Twice n.\n    public static long twice(long n) {\n",
        "    }\n    public static void main(String[] a) {\n    assert(twice(4) == 8);\n    }\n}\n",
        ["\n    }\n"],
    ),
    "go_test.go": (
        "package twice_test\n\n// Twice n.\nfunc twice(n int) int {\n",
        "func TestTwice(t *testing.T) {\n  candidate := twice\n  _ = candidate\n}\n",
        ["\nfunc", "struct"],
    ),
}
# The declaration, the solution and the tests.
_PACK = {
    "JavaScript": (
        "const twice = (n) => {\n",
        "  return n * 2\n}\n",
        "console.assert(twice(4) === 8)\n",
    ),
    "Java": (
        "class Solution {\n    public int twice(int n) {\n",
        "        return n * 2;\n    }\n}",
        "public class Main {\n    public static void main(String[] args) {}\n}",
    ),
    "Python": (
        "def twice(n):\n",
        "    return n * 2\n",
        "def check(twice):\n    assert twice(4) == 8\n\ncheck(twice)",
    ),
}


def multipl_e_row(language="sh", number=0, **more):
    prompt, tests, stop = _MULTIPL_E[language]
    row = {"name": f"HumanEval_{number}_twice", "language": language, "prompt": prompt}
    return row | {"tests": tests, "stop_tokens": stop} | more


def pack_row(language="JavaScript", **more):
    declaration, solution, test = _PACK[language]
    documented = '    """Twice n."""\n'
    return {
        "task_id": f"{language}/0",
        "prompt": declaration + documented if language == "Python" else f"// Twice.\n{declaration}",
        "declaration": declaration,
        "canonical_solution": solution,
        "buggy_solution": solution.replace("*", "+"),
        "bug_type": "operator misuse",
        "entry_point": "twice",
        "signature": "twice(n)",
        "test": test,
        "example_test": test.replace("4", "1").replace("8", "2"),
    } | more
