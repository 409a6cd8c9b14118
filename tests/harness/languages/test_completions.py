"""Completions that lost their indentation, or that run on. Nothing here is run."""

import ast
import textwrap

import pytest

from evalmill.languages.python import find_function
from evalmill.settings import GradingSettings

PROMPT = 'def add(x, y):\n    """Add two numbers,\n       and no more."""\n'
AGAIN = "\n\n# Exercise 2\ndef add(x, y):\n    return x - y\n\nprint(add(1, 2))\n"
BODIES = {
    "if": "if not x:\n    return y\nreturn x + y\n",
    "if_else": "if x:\n    return x + y\nelse:\n    return y\n",
    "one_line_if": "if not x: return y\nif y:\n    return x + y\nelse:\n    return x\n",
    "for": "for _ in [0]:\n    return x + y\n",
    "while": "while y:\n    x, y = x + 1, y - 1\nreturn x\n",
    "try": "try:\n    return x + y\nexcept TypeError:\n    return None\n",
    "with": "with open(x) as file:\n    return file\n",
    "match": "match x:\n    case 0:\n        return y\nreturn x + y\n",
    "comment": "# Easy.\nif x:\n    y += x\nreturn y\n",
    "import": "import operator\n\nreturn operator.add(x, y)\n",
    "def": "def go(a):\n    return a + y\n\nreturn go(x)\n",
    "def_of_the_same_name": "def add(a):\n    return a + y\nreturn add(x)\n",
    "decorator": "@staticmethod\ndef go():\n    return x + y\nreturn go()\n",
    "class": "class Sum:\n    value = x + y\nreturn Sum.value\n",
    "tuple": "a, b = x, y\nc, d = a, b\nreturn c + d\n",
    "brackets": "both = [\n    x,\n    y,\n]\nreturn sum(both)\n",
    "docstring": '"""Adds."""\nreturn x + y\n',
    "generator": "for each in (x, y):\n    yield each\n",
}
DAMAGES = {
    "none": lambda body: textwrap.indent(body, "    "),
    "stripped": lambda body: textwrap.indent(body, "    ").strip(),
    "one_space": lambda body: textwrap.indent(body, "    ")[1:],
    "dedented": lambda body: body,
}


def functions(code):
    compile(code, "reply", "exec", dont_inherit=True)
    return [ast.dump(each) for each in ast.parse(code).body]


def found(reply, prompt=PROMPT, continues=True):
    return find_function(reply, prompt, "add", continues, GradingSettings())


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("body", BODIES)
def test_a_body_is_put_back_in_its_function(body, damage):
    meant = functions(PROMPT + textwrap.indent(BODIES[body], "    "))
    for end in ("", AGAIN, "<|endoftext|>def add(): return 0", "\n```\nThis adds them."):
        reply = DAMAGES[damage](BODIES[body]) + end
        assert functions(found(reply)) == meant, reply
        assert functions(found(reply, PROMPT.rstrip())) == meant, reply


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("body", ["x.sort()\nx += y\n", "for each in y:\n    x.append(each)\n"])
def test_a_body_need_not_return(body, damage):
    meant = functions(PROMPT + textwrap.indent(body, "    "))
    assert functions(found(DAMAGES[damage](body))) == meant
    if damage != "dedented":
        assert functions(found(DAMAGES[damage](body) + AGAIN)) == meant


@pytest.mark.parametrize("unit", ["  ", "\t"])
def test_a_stripped_body_may_be_indented_unlike_its_prompt(unit):
    reply = f"if not x:\n{unit * 2}return y\n{unit}return x + y"
    assert functions(found(reply)) == functions(PROMPT + textwrap.indent(BODIES["if"], "    "))


def test_a_stripped_body_that_is_cut_short_is_broken_code():
    with pytest.raises(SyntaxError):
        functions(found("if not x:\n        return (y +"))


def test_a_program_that_sets_up_before_its_function_is_no_body():
    reply = "ZERO = 0\ndef add(x, y):\n    return x + y + ZERO\n"
    assert functions(found(reply))[-2:] == functions(reply)


def test_a_completions_first_definition_is_its_answer_with_its_first_helpers():
    first = "def go(x):\n    return x\ndef add(x, y):\n    return go(x) + last(y)\n"
    needed = "def last(y):\n    return y\n"
    reply = first + "def go(x):\n    return 0\n" + AGAIN + needed
    assert functions(found(reply, '"""Add."""\n'))[1:] == functions(first + needed)
    assert "x - y" in found(reply, continues=False)


def test_a_stub_or_an_example_in_the_prompt_is_not_the_first_definition():
    assert "x - y" in found("    pass" + AGAIN)
    code = found("    return x + y" + AGAIN, f"def add(x, y):\n    return 0\n\n{PROMPT}")
    assert functions(code)[-1:] == functions(PROMPT + "    return x + y")


@pytest.mark.parametrize(
    "opening", ["", " Sure\n", "```python\ndef add(x, y):\n    return 0\n```\n"]
)
def test_a_chat_that_corrects_itself_in_fences_is_graded_by_its_last(opening):
    right = "def add(x, y):\n    return x + y\n"
    assert functions(found(f"{opening}```python\n{right}```"))[-1:] == functions(right)


def test_an_end_token_stuck_to_a_comment_ends_the_reply():
    reply = "def add(x, y):\n    return x + y  # done<turn|>\ndef add(x, y):\n    return 0\n"
    assert "return 0" not in found(reply, continues=False)


def test_a_return_in_a_helper_does_not_make_a_program_a_body():
    program = "try:\n    import x\nexcept ImportError:\n    def x():\n        return 1\n\n"
    program += "def f(n):\n    return x()\n"
    code = find_function(program, 'def f(n):\n    """Doc."""\n', "f", True, GradingSettings())
    assert ast.unparse(ast.parse(code).body[-1]) == "def f(n):\n    return x()"
    assert "\ntry:" in f"\n{code}"


@pytest.mark.parametrize("more", ["K = 9\n" + AGAIN, "add = lambda x, y: 9\n"])
def test_an_assignment_in_what_runs_on_changes_nothing(more):
    code = found(f"K = 7\ndef add(x, y):\n    return x + y + K\n\n{more}", '"""Add."""\n')
    assert ("K = 7" in code, "9" in code) == (True, False)
