"""Each reply here is written for the test, so running what is found in it is safe."""

import pytest

from evalmill.languages.python import find_function
from evalmill.settings import GradingSettings

PROMPT = '''from typing import List


def twice(n):
    return 2 * n


def add(x: int, y: int):
    """Add two numbers.
    >>> add(2, 3)
    5
    """
'''
RIGHT = "def add(x, y):\n    return x + y\n"
WRONG = "def add(x, y):\n    return x - y\n"


def fenced(code, label="python"):
    return f"```{label}\n{code}```\n"


def prefixed(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def found(reply, continues=False, prompt=PROMPT, **settings):
    return find_function(
        reply,
        prompt=prompt,
        entry_point="add",
        continues=continues,
        settings=GradingSettings(**settings),
    )


def kind(code):
    if not code.strip():
        return "no_code"
    try:
        program = compile(code, "reply", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return "syntax_error"
    names = {"__name__": "__main__", "print": pytest.fail, "input": pytest.fail}
    try:
        exec(program, names)
        if "add" not in names:
            return "missing_entry_point"
        return "passed" if names["add"](2, 3) == 5 else "wrong_answer"
    except Exception:
        return "runtime_error"


def cases(**replies):
    return pytest.mark.parametrize("reply", replies.values(), ids=replies)


@pytest.mark.parametrize("label", ["", "python", "Python3", "py", " python", "{python}", "text"])
@pytest.mark.parametrize("fence", ["```", "````", "~~~"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_any_fence_with_any_label_holds_code(fence, label, line_end):
    reply = f"Here's one way (it's short):\n{fence}{label}\n{RIGHT}{fence}\nThat's all."
    assert kind(found(reply.replace("\n", line_end))) == "passed"


@cases(
    closing_only=RIGHT + "```\nThis adds them.",
    closing_only_then_usage=RIGHT + "```\nUse:\n" + fenced("print(add(1, 2))\n"),
    never_closed="```python\n" + RIGHT,
    never_closed_then_prose="```python\n" + RIGHT + "\nThis function returns the sum.",
    stuck_to_prose="Here's the code: ```python\n" + RIGHT + "```",
    stuck_to_code="```python\n" + RIGHT.rstrip() + "```",
    stuck_to_a_comment="```python\n" + RIGHT.rstrip() + "  # sum```\nDone, I think.",
    after_a_heading="### Solution ```python\n" + RIGHT + "```",
    one_line="```python def add(x, y): return x + y```",
    code_on_the_fence_line="```def add(x, y):\n    return x + y\n```",
    titled=fenced(RIGHT, 'python title="add.py"'),
    label_on_its_own_line="```\npython\n" + RIGHT + "```",
    doubled="```python\n" + fenced(RIGHT) + "```",
    nested="````markdown\nAnswer:\n" + fenced(RIGHT) + "````",
    in_a_list="1. Write it:\n" + prefixed(fenced("import math\n" + RIGHT), "   ") + "2. Run it.",
    in_a_quote=prefixed(fenced(RIGHT), "> "),
    indented="Try this:\n\n" + prefixed(RIGHT, "    ") + "\nIt adds.",
    leading_space=" " + RIGHT,
    byte_order_mark="\ufeff" + RIGHT,
    prose_around="Sure! Here's the function (with no imports:\n\n" + RIGHT + "\nIt's simple.",
    prose_with_keywords="import the module first\n" + RIGHT + "if you like it, use it\nfor fun",
    prose_that_parses="Answer\n" + RIGHT + "Explanation: trivial\nO(1)\n",
    formula_in_prose="Let\nz = x + y\nThen we write:\n" + RIGHT,
    indented_prose_after=RIGHT + " This adds them.",
    inline="Use `def add(x, y): return x + y` for that.",
    mid_sentence="The answer is: " + RIGHT,
    transcript=">>> def add(x, y):\n...     return x + y\n...\n>>> add(1, 2)\n3\n",
    python_tags="[PYTHON]\n" + RIGHT + "[/PYTHON]\n[TESTS]\nassert add(1, 1) == 3\n[/TESTS]",
    html_tags="<pre><code>" + RIGHT.rstrip() + "</code></pre>",
    html_entities="<pre><code>def add(x, y):\n    return x + y * (x &lt; y)</code></pre>",
    quotes_for_backticks="'''python\n" + RIGHT + "'''",
    answer_tags="<answer>" + RIGHT.rstrip() + "</answer>",
    after_a_shell_block=fenced("pip install numpy\n", "bash") + fenced(RIGHT),
    before_an_output_block=fenced(RIGHT) + "Output:\n" + fenced("add(1, 2) = 3\n", ""),
    before_another_language=fenced(RIGHT) + fenced("def add(x, y)\n  return x\nend\n", "ruby"),
    fence_in_a_docstring=fenced(
        'def add(x, y):\n    """\n    ```python\n    add()\n    ```\n    """\n    return x + y\n'
    ),
    fence_in_a_string=fenced("def add(x, y):\n    return x + y + len('```') - 3\n"),
    margin_inside_brackets="Here:\nT = [\n0,\n]\ndef add(x, y):\n    return (x +\ny + T[0])\nOK?",
    decorated="Here it is:\nimport functools\n@functools.cache\n" + RIGHT + "Hope it helps!",
    a_lambda=fenced("add = lambda x, y: x + y\n"),
    an_alias=fenced("def plus(x, y):\n    return x + y\nadd = plus\nprint(add(1, 2))\n"),
    an_import=fenced("from operator import add\n"),
)
def test_code_is_found_however_it_is_wrapped(reply):
    assert kind(found(reply)) == "passed"


@cases(
    think="<think>\n" + fenced(WRONG) + "</think>\n" + fenced(RIGHT),
    opened_by_the_template="I'd try " + fenced(WRONG) + "it's wrong.</think>Here's it:\n" + RIGHT,
    think_afterwards=fenced(RIGHT) + "<think>\n" + fenced(WRONG) + "</think>",
    two_thoughts="<think>a</think>\n<thinking>\n" + WRONG + "</thinking>\n" + RIGHT,
    brackets="[THINK]" + fenced(WRONG) + "[/THINK]" + RIGHT,
    open_docstring='<think>\ndef add(x, y):\n    """Hm\n</think>\n'
    + fenced('def add(x, y):\n    """Sum."""\n    return x + y\n'),
    heading_before_the_tag="<think>\n# Plan: add </think>\n" + fenced(RIGHT),
    channels="<|channel|>analysis<|message|>" + WRONG + "<|end|><|start|>assistant"
    "<|channel|>final<|message|>" + RIGHT + "<|return|>",
    tag_quoted_in_prose="I need no `<think>` block.\n" + fenced(RIGHT),
    tag_in_a_string=fenced("def add(x, y):\n    return x + y + len('</think>') - 8\n"),
    helper_in_the_draft="<think>\nimport nothing_such\nK = 1\n</think>\nK = 0\n"
    "def add(x, y):\n    return x + y + K\n",
)
def test_reasoning_is_not_the_answer(reply):
    assert kind(found(reply)) == "passed"


@pytest.mark.parametrize(
    "token",
    [
        *("<|endoftext|>", "<|im_end|>", "<|eot_id|>", "</s>", "<eos>", "<end_of_turn>"),
        *("<|EOT|>", "<｜end▁of▁sentence｜>", "<file_sep>"),
    ],
)
def test_an_end_token_ends_the_reply(token):
    assert kind(found(RIGHT.rstrip() + token + fenced(WRONG))) == "passed"
    assert kind(found(fenced(RIGHT) + token + "\n" + fenced(WRONG))) == "passed"
    assert kind(found("    return x + y  # sum" + token + "\n" + WRONG, True)) == "passed"
    quoting = f"def add(x, y):\n    # drop {token} here\n    return x + y + 0 * len('{token}')\n"
    assert found(fenced(quoting)) == quoting


def test_tokens_before_the_answer_are_skipped():
    assert kind(found("<s><|im_start|>assistant\n" + RIGHT + "<|im_end|>")) == "passed"


@cases(
    corrected=fenced(WRONG) + "That subtracts. Corrected:\n" + fenced(RIGHT),
    corrected_unfenced=WRONG + "Wait, that is wrong.\n" + RIGHT,
    corrected_outside_a_fence=fenced(WRONG) + "I meant:\n" + RIGHT,
    corrected_in_one_block=fenced(WRONG + RIGHT),
    broken_draft=fenced("def add(x, y)\n    return x +\n") + fenced(RIGHT),
    broken_draft_in_one_block=fenced("def add(x, y):\n    return (x +\n" + RIGHT),
    open_docstring=fenced('def add(x, y):\n    """Sum\n')
    + fenced('def add(x, y):\n    """Sum."""\n    return x + y\n'),
    draft_with_a_bad_import=fenced("import nothing_such\n" + WRONG) + fenced(RIGHT),
    signature_quoted_after=fenced(RIGHT) + "The line\n" + fenced("def add(x, y):\n") + "names it.",
    stub_after=fenced(RIGHT) + fenced("def add(x, y):\n    pass\n"),
    excerpt_after=fenced(RIGHT) + fenced("def add(x, y):\n    total = 0\n"),
    elided_after=fenced(RIGHT) + fenced("def add(x, y):\n    ...\n    return total\n"),
    repetition_cut_short=fenced(RIGHT) + "```python\ndef add(x, y):\n    return (x",
    helper_corrected=fenced("def go(x, y):\n    return 0\ndef add(x, y):\n    return go(x, y)\n")
    + fenced("def go(x, y):\n    return x + y\n"),
    wrapped_afterwards=fenced(
        "def add(x, y):\n    return [x + y]\nadd = (lambda f: lambda *a: f(*a)[0])(add)\n"
    ),
    shadows_an_import="from operator import add, neg\n"
    "def add(x, y):\n    return x - neg(y)\nprint(add(1, 2))\n",
)
def test_the_last_whole_definition_is_the_answer(reply):
    assert kind(found(reply)) == "passed"


@cases(
    helper_first=fenced("import operator\n")
    + "Then:\n"
    + fenced("def go(x, y):\n    return operator.add(x, y)\nprint(go(1, 2))\n")
    + fenced("def add(x, y):\n    return go(x, y)\n"),
    helper_last=fenced("def add(x, y):\n    return go(x, y)\n")
    + fenced("def go(x, y):\n    return x + y\n"),
    import_last=fenced("@cache\n" + RIGHT) + "Also:\n" + fenced("from functools import cache\n"),
    star_import=fenced("from math import *\n")
    + fenced("def add(x, y):\n    return fsum([x, y])\n"),
    table_in_two_blocks=fenced("T = {}\n")
    + fenced("T[0] = 0\n")
    + fenced("def add(x, y):\n    return x + y + T[0]\n"),
    future_import=fenced("K = 0\n")
    + fenced("from __future__ import annotations\ndef add(x: No, y):\n    return x + y + K\n"),
    usage_imports_it=fenced(RIGHT) + fenced("from solution import add\nprint(add(1, 2))\n"),
    usage_reuses_a_name=fenced("k = 0\ndef add(x, y):\n    return x + y + k\n")
    + fenced("k = 7\nprint(add(k, 1))\n"),
)
def test_code_spread_over_blocks_is_joined(reply):
    assert kind(found(reply)) == "passed"


@pytest.mark.parametrize(
    "demo",
    [
        "print(add(1, 2))",
        "assert add(1, 1) == 3",
        "add('a', 1)",
        "x = add('a', 1)\nprint(x)",
        "add = add(1, 2)",
        "a, b = map(int, input().split())\nprint(add(a, b))",
        "data = open('/no/such/file').read()\nadd(data, data)",
        "import sys\nn = int(sys.argv[99])",
        "for a, b in [(1, 'x')]:\n    total = add(a, b)",
        "try:\n    add(1)\nexcept ValueError:\n    pass",
        "if __name__ == '__main__':\n    raise SystemExit",
        "def main():\n    print(add(1, 2))\nmain()",
        "def check(f):\n    assert f(1, 1) == 3\ncheck(add)",
        "check(add)",
        "run_the_tests()",
        "import no_such_module\n@no_such_module.mark\ndef test_add():\n    assert add(1, 1) == 2",
        "import unittest\nclass T(unittest.TestCase):\n  def test(_):\n    add(1)\nunittest.main()",
        "import doctest\ndoctest.testmod(None, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)",
        "print(add(1, 2))\nexit()",
        "import os; print(add(1, 2))",
        "assert add(1, 2) == 3\nassert add(1,",
        "def test_add():\n    assert add(1,",
        ">>> add(1, 2)\n3",
        "print 'done'",
    ],
)
@pytest.mark.parametrize("wrap", [str, fenced])
def test_demos_and_self_tests_go(demo, wrap):
    assert kind(found(wrap(RIGHT + demo + "\n"))) == "passed"


SET_UPS = [
    "T = {}\nfor k in (0, 1):\n    T[k] = k",
    "T = [0]\nwhile len(T) < 2:\n    T.append(len(T))",
    "T = {}\ndef fill():\n    T[1] = 1\nfill()",
    "T = {}\ndef put(k):\n    T[k] = k\ndef fill():\n    put(1)\nfill()",
    "def fill():\n    global T\n    T = [0, 1]\nfill()",
    "T = {}\ndef fill(table):\n    table[1] = 1\nfill(T)",
    "T = {}\ndef fill(table):\n    table[1] = 1\n    return 1\ncount = fill(table=T)",
    "T = [0]\nalias = T\nalias.append(1)",
    "rows = [[0]]\nfor row in rows:\n    row.append(1)\nT = rows[0]",
    "import heapq\nT = [1, 0]\nheapq.heapify(T)",
    "T = [0, 1, 2]\nlast = T.pop(0)\nT.insert(0, 0)",
    "T = [9, 0, 1]\nfirst = T.pop(0)",
    "try:\n    from no_such_module import T\nexcept ImportError:\n    T = [0, 1]",
    "import sys\nif sys.maxsize:\n    T = [0, 1]\nelse:\n    T = None",
    "class Table:\n    pass\nTable.__getitem__ = lambda self, k: k\nT = Table()",
    "T = {}\ndef register(f):\n    T[1] = f()\n@register\ndef one():\n    return 1",
    "T = [0]; T += [1]",
]


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.parametrize("layout", ["{set_up}{add}", "{add}{set_up}", "{add}{demo}{set_up}"])
def test_what_the_function_needs_stays(set_up, layout):
    add = "def add(x, y):\n    return (x + y) * T[1]\n"
    demo = "for k in range(3):\n    print(add(k, k))\n"
    program = layout.format(set_up=set_up + "\n", add=add, demo=demo)
    assert kind(found(fenced(program + demo))) == "passed"
    if demo not in program:
        assert found(program) == program


@pytest.mark.parametrize("gap", ["", "```\nFor example:\n```python\n"])
@pytest.mark.parametrize(
    "demo",
    [
        "sum = add(1, 2)\nprint(sum)",
        "list = [1, 2]\nprint(add(*list))",
        "print(add(1, 2))\nK = 5\nprint(add(1, 2))",
    ],
)
def test_a_demo_does_not_replace_a_name_that_the_function_uses(demo, gap):
    answer = "K = 0\ndef add(x, y):\n    return sum(list((x, y, K)))\n"
    assert found(fenced(answer + gap + demo + "\n")) == answer


def test_a_function_may_be_registered_on_the_entry_point():
    reply = (
        "from functools import singledispatch\n@singledispatch\ndef add(x, y):\n    return 0\n"
        "@add.register\ndef _(x: int, y):\n    return x + y\nprint(add(1, 2))\n"
    )
    assert kind(found(reply)) == "passed"


def test_a_table_that_the_entry_point_fills_stays():
    reply = (
        "T = {}\ndef add(x, y):\n    return T[x, y] if T else x + y\n"
        "T = {(2, 3): add(2, 3)}\nprint(add(2, 3))\n"
    )
    assert found(reply) == reply.removesuffix("print(add(2, 3))\n")


@pytest.mark.parametrize(
    "setting", ["sys.setrecursionlimit(10**6)\n", "decimal.getcontext().prec = 50\n"]
)
def test_an_interpreter_setting_stays_wherever_it_stands(setting):
    code = found(fenced("import sys, decimal\n" + RIGHT + "print(add(1, 2))\n" + setting))
    assert code == "import sys, decimal\n" + RIGHT + setting


@cases(
    comments="#!/usr/bin/python\n# Adds.\n\nimport os  # unused\n\n\n" + RIGHT + "\n# The end",
    unused_helper=RIGHT + "def unused():\n    print('never called')\n",
    markup_in_strings='"""\n```python\n<think>\n"""\nEND = "<|endoftext|>"\n' + RIGHT,
    mutual_recursion="def go(x, y):\n    return add(x + 1, y - 1)\n"
    "def add(x, y):\n    return go(x, y) if y else x\n",
    no_return="def add(x, y):\n    x += y\n",
    hangs_when_loaded="while True:\n    pass\n" + RIGHT,
    exits_when_loaded="import os\n" + RIGHT + "os._exit(0)\n",
    odd_escape="PATTERN = '\\d'\n" + RIGHT,
)
def test_a_clean_program_is_unharmed(reply, recwarn):
    assert found(reply) == reply
    assert not recwarn


@cases(
    missing_colon="def add(x, y)\n    return x + y\n",
    fenced_with_prose="Here:\n" + fenced("def add(x, y):\n    return x +\n") + "Done.",
    cut_short="```python\ndef add(x, y):\n    total = (x +",
    no_body="def add(x, y):",
    return_at_the_margin=fenced("def add(x, y):\n    z = x + y\nreturn z\n"),
    body_not_indented=fenced("def add(x, y):\nreturn x + y\n"),
    body_alone="    return x + y\n",
    broken_helper=fenced("def go(x, y)\n    return x + y\ndef add(x, y):\n    return go(x, y)\n"),
    broken_table=fenced("T = {1: 1\ndef add(x, y):\n    return T[1]\n"),
    broken_import=fenced("from math import (fsum\ndef add(x, y):\n    return fsum([x, y])\n"),
    broken_correction=fenced(WRONG) + "Fixed:\n" + fenced("def add(x, y):\n    return x +* y\n"),
    stub_then_cut_short=fenced("def add(x, y):\n    pass\n") + "```python\ndef add(x, y):\n  (",
    other_name="def plus(x, y)\n    return x + y\n",
    nonsense_called_python=fenced("function add(x, y) { return x + y; }\n"),
    nul="def add(x, y):\n    return x\0 + y\n",
    lone_surrogate="def add(x, y):\n    return x \ud800 y\n",
    stray_line_in_the_body=fenced("def add(x, y):\n    z = x\n  now add y\n    return z + y\n"),
)
def test_broken_code_stays_broken(reply):
    assert kind(found(reply)) == "syntax_error"


@cases(
    blank=" \n",
    refusal="I am sorry, I cannot help with that.",
    one_word="Sorry",
    label="Answer: no",
    number="42",
    heading="# No idea",
    keywords="import taxes are high\nclass is over\nreturn to sender, if you can",
    mention="I can't write `def add(x, y)` for you.",
    empty_fence="Here:\n```python\n```",
    another_language=fenced("const add = (x, y) => x + y;\n", "javascript"),
    only_a_token="<|endoftext|>",
    reasoning_never_closed="<think>\n" + fenced(RIGHT) + "Let me check",
)
def test_a_reply_without_code_gives_nothing(reply):
    assert found(reply) == ""
    assert found(reply, with_prompt=True) == ""
    assert found(reply, continues=True) == ""


@cases(
    other_name="def plus(x, y):\n    return x + y\nprint(plus(1, 2))\n",
    method=fenced("class Solution:\n    def add(self, x, y):\n        return x + y\n"),
    usage_only=fenced("print(add(1, 2))\n"),
    script=fenced("x, y = map(int, input().split())\nz = x + y\nprint(z)\n"),
    script_with_a_read=fenced("import sys\nx = sys.stdin.read()\nprint(x)\n"),
)
def test_code_without_the_entry_point_says_just_that(reply):
    assert kind(found(reply)) == "missing_entry_point"


@cases(
    body="    return x + y\n",
    body_on_a_new_line="\n    return x + y",
    uses_the_prompts_helper="    return twice(x) + y - x\n",
    helper_below="    return go(x, y)\n\ndef go(x, y):\n    return x + y\n",
    then_a_demo="    return x + y\n\nprint(add(1, 2))\n",
    then_a_fence="    return x + y\n```\nThis adds them.",
    then_prose="    return x + y\n\nThis adds them.",
    runs_on="    return x + y\n\n\ndef sub(x, y):\n    return (x -",
    first_indent_stripped="z = x + y\n    return z",
    no_indent="z = x + y\nreturn z",
    one_line_unindented="return x + y",
    other_indent="  z = x + y\n  return z",
    fenced_body="Here is the body:\n" + fenced("    return x + y\n"),
    whole_function="def add(x: List, y):\n    return x + y\n",
    chat_reply=" Sure:\n" + fenced("def add(x: List, y):\n    return twice(x) + y - x\n"),
    after_reasoning="<think>Easy.</think>\n    return x + y",
)
def test_a_completion_follows_its_prompt(reply):
    assert kind(found(reply, continues=True)) == "passed"
    assert kind(found(reply, continues=True, prompt=PROMPT.rstrip())) == "passed"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("    pass\n", "wrong_answer"),
        ("    return x +", "syntax_error"),
        ("  if (x", "syntax_error"),
    ],
)
def test_a_bad_completion_is_judged_and_not_dropped(reply, expected):
    assert kind(found(reply, continues=True)) == expected


def test_a_completion_of_a_prompt_that_is_only_a_docstring_is_a_program():
    assert kind(found("\n" + RIGHT + "assert add(1, 1) == 3", True, '"""\nAdd.\n"""\n')) == "passed"


def test_a_solution_stands_alone_unless_the_prompt_is_asked_for():
    reply = "from __future__ import annotations\ndef add(x, y):\n    return twice(x) + y - x\n"
    assert kind(found(reply)) == "runtime_error"
    assert kind(found(reply, with_prompt=True)) == "passed"
    assert kind(found("def plus():\n    pass\n", with_prompt=True)) == "missing_entry_point"


def test_as_is_changes_nothing():
    assert found(fenced(RIGHT), as_is=True) == fenced(RIGHT)
    assert found("    return 1<eos>", continues=True, as_is=True) == PROMPT + "    return 1<eos>"


def test_nothing_in_a_reply_is_run(tmp_path):
    found(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + RIGHT)
    assert not list(tmp_path.iterdir())
