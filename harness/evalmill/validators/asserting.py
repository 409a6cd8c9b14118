"""A program whose function runs asserts, so that one job of the sandbox tells of each by itself."""

# It runs after the program, with the program's names as `program` and its function's as `name`.
_SWAP = """\
import ast, math, reprlib

real = {each: program[each] for each in (name, "Solution") if each in program}
function = real.get(name)
if isinstance(real.get("Solution"), type):
    function = getattr(real["Solution"](), name, function)
brief = reprlib.Repr()
brief.maxlist = brief.maxtuple = brief.maxset = brief.maxdict = 30
brief.maxstring = brief.maxother = 200


def same(got, wanted):
    if isinstance(wanted, float) and isinstance(got, (int, float)):
        return got == wanted or abs(got - wanted) <= 1e-6
    if type(got) is type(wanted) and type(got) in (list, tuple):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    return got == wanted


def run(source):
    program.pop(name, None)
    program.update(real)
    names = {"math": math, **program, name: function, "candidate": function}
    tree, sides = ast.parse(source), []
    test = getattr(tree.body[-1], "test", None) if isinstance(tree.body[-1], ast.Assert) else None
    if isinstance(test, ast.Compare) and [type(op) for op in test.ops] == [ast.Eq]:
        tree.body.pop()
        sides = [ast.Expression(test.left), ast.Expression(test.comparators[0])]
    try:
        exec(compile(tree, "<test>", "exec"), names)
    except AssertionError:
        return "The assertion failed."
    values = [eval(compile(side, "<test>", "eval"), names) for side in sides]
    return "" if not values or same(*values) else f"The left side was {brief.repr(values[0])}"


if callable(function):
    # The runner takes this for the function. Then the first test puts the real names back.
    program.pop("Solution", None)
    program[name] = run
"""


def with_asserts(code: str, entry_point: str) -> str:
    """Its function takes a test's code, and returns "" or else what was wrong.

    Floats may differ by 1e-6. The tests share the program's process, so it can fool them.
    """
    python = "__import__('builtins')"
    names = f"{{'program': {python}.globals(), 'name': {entry_point!r}}}"
    return f"{code}\n\n{python}.exec({_SWAP!r}, {names})\n"
