"""Finding a whole program among a reply's other blocks."""

import pytest

from evalmill.languages.trees import find_script
from evalmill.languages.trees.grammars import BASH, CPP, GO, JAVA, JAVASCRIPT, RUST, TYPESCRIPT

READ = "const n = require('fs').readFileSync(0, 'utf8');\nconsole.log(n + 1);\n"
PROGRAMS = [
    (CPP, "#include <iostream>\nint main() {\n  int n; std::cin >> n;\n  std::cout << n + 1;\n}\n"),
    (JAVA, "class Main {\n  public static void main(String[] a) { f(System.in, 1); }\n}\n"),
    (JAVASCRIPT, READ),
    (TYPESCRIPT, READ),
    (RUST, "fn main() {\n    f(std::io::stdin(), 1);\n}\n"),
    (GO, "package main\n\nfunc main() {\n\tfmt.Scan(1)\n}\n"),
    (BASH, "read n\necho $((n + 1))\n"),
]
AFTER = (
    "Run it:\n```bash\ng++ -O2 a.cpp\necho 3 | ./a.sh\ncat in.txt | bash a.sh\n```\n"
    "Input:\n```\n3\n```\nOutput:\n```text\n4\n```\n```python\ndef main():\n    print(input())\n```"
)
each_program = pytest.mark.parametrize(("grammar", "program"), PROGRAMS)


@each_program
@pytest.mark.parametrize("labelled", [True, False])
def test_the_last_whole_program_is_the_answer(grammar, program, labelled):
    block = f"```{grammar.labels[0] if labelled else ''}\n{{}}```\nNow this:\n".format
    reply = block(program.replace("1", "7")) + block(program) + block("solve(3);\n") + AFTER
    assert find_script(grammar, reply) == program


@each_program
def test_a_program_needs_no_fence(grammar, program):
    assert find_script(grammar, program) == program
    assert find_script(grammar, f"Here's my answer:\n\n{program}\nIt runs in no time.") == program


@each_program
def test_prose_and_samples_are_no_program(grammar, program):
    assert find_script(grammar, f"I cannot solve this.\n{AFTER}") == ""


def test_a_missing_brace_is_added_and_any_other_error_stays():
    assert find_script(CPP, "```cpp\nint main() {\n  f();\n```").endswith("}\n")
    assert find_script(CPP, "```cpp\nint main() {\n  f(;\n```") == "int main() {\n  f(;\n"
