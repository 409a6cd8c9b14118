"""Grades, scores and feedback."""

from array import array

import pytest

from evalmill.errors import InputError
from evalmill.grading import Grade, Grader
from evalmill.settings import GradingSettings
from evalmill.verdict import Verdict
from tests.harness.grading.made_problems import DOUBLE, Watched, problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

ONLY_BASE = "def f(x): return 2 * x if x < 5 else 0"


@pytest.fixture
def grader(sandbox):
    return Grader(sandbox)


async def test_plus_needs_base_too(grader):
    assert await grader.grade(DOUBLE, "def f(x): return x + x") == Grade(True, True, "passed")
    assert await grader.grade(DOUBLE, ONLY_BASE) == Grade(
        True, False, "wrong_answer", "f(10) returned 0, expected 20"
    )
    assert await grader.grade(DOUBLE, "def f(x): return 2 * x if x > 1 else 0") == Grade(
        False, False, "wrong_answer", "f(1) returned 0, expected 2"
    )


async def test_check_never_runs_the_hidden_tests(sandbox):
    watched = Watched(sandbox)
    assert await Grader(watched).check(DOUBLE, ONLY_BASE) == Verdict(True)
    assert [len(job.inputs) for job in watched.jobs] == [4, 4]


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        ("return 0", "wrong_answer"),
        ("raise KeyError", "runtime_error"),
        ("os._exit(1)", "crash"),
        ("time.sleep(600)", "timeout"),
    ],
)
async def test_check_goes_on_after_a_failure_to_get_its_fraction(sandbox, failure, kind):
    code = f"import os, time\ndef f(x):\n    if x == 2: {failure}\n    return 2 * x"
    settings = GradingSettings(min_test_seconds=0.1)
    verdict = await Grader(sandbox, settings).check(DOUBLE, code)
    assert (verdict.passed, verdict.kind, verdict.score) == (False, kind, 0.75)
    grade = await Grader(sandbox, settings).grade(DOUBLE, code)
    assert (grade.kind, grade.reason) == (kind, verdict.reason)


async def test_a_program_that_keeps_dying_is_not_asked_every_test(sandbox):
    watched, many = Watched(sandbox), problem(DOUBLE.reference, [(n,) for n in range(50)])
    verdict = await Grader(watched).check(many, "import os\ndef f(x): os._exit(1)")
    assert (verdict.kind, verdict.score, watched.count()) == ("crash", 0, 3)


@pytest.mark.parametrize(
    ("code", "kind", "reason"),
    [
        (" \n", "no_code", "The reply holds no code"),
        ("x = 1\ndef f(:", "syntax_error", "SyntaxError: invalid syntax\n  line 2: def f(:"),
        ("def g(x): pass", "missing_entry_point", "The program defines no function f"),
        (
            "import nothing",
            "runtime_error",
            "Loading the program raised ModuleNotFoundError: No module named 'nothing'\n"
            "  line 1: import nothing",
        ),
        (
            "def g(x):\r\n\f\r\n    return [][x]\r\ndef f(x): return g(x)",
            "runtime_error",
            "f(1) raised IndexError: list index out of range\n  line 3: return [][x]",
        ),
        (
            "def f(x): raise ValueError(object(), '\\x1b')",
            "runtime_error",
            "f(1) raised ValueError: (<object object at 0x...>, '\\x1b')\n"
            "  line 1: def f(x): raise ValueError(object(), '\\x1b')",
        ),
        ("def f(x): print(2 * x)", "wrong_answer", "f(1) returned None, expected 2"),
        ("def f(x): yield x", "wrong_answer", "f(1) returned <generator object>, expected 2"),
    ],
)
async def test_feedback_is_specific(grader, code, kind, reason):
    assert await grader.check(DOUBLE, code) == Verdict(False, kind, reason)


async def test_feedback_is_short_and_printable_however_large_the_values(grader):
    long = problem("def f(text): return text", base=[("x" * 10**5,)])
    for body in ("return text[1:]", "raise ValueError('\\x1b\\ud800' + text)"):
        reason = (await grader.check(long, f"def f(text): {body}")).reason
        assert 300 < len(reason) < 1200
        assert reason.replace("\n", "").isprintable()


async def test_feedback_finds_a_difference_past_what_it_shows(grader):
    case = [((), list(range(300)))]
    verdict = await grader.check_cases("def f(): return [*range(299), 0]", "f", case)
    assert verdict.reason.endswith("(at index 299: 0, expected 299)")


async def test_base_and_plus_tests_share_no_state(grader):
    code = "calls = []\ndef f(x):\n    calls.append(x)\n    return 2 * x * (len(calls) <= 4)"
    assert (await grader.grade(DOUBLE, code)).plus


async def test_a_reference_that_changes_its_arguments_changes_no_input(grader):
    popping = problem("def f(items): return items.pop()", base=[([1, 2],)], plus=[])
    assert (await grader.grade(popping, "def f(items): return items[1]")).plus


async def test_floats_have_a_tolerance_from_the_first_float_answer_on(grader):
    halves = problem("def f(x): return x", base=[(10**9,), (0.5,), (10**9,)])
    verdict = await grader.check(halves, "def f(x): return x + (1e-9 if x < 1 else 1)")
    assert (verdict.reason, verdict.score) == (
        "f(1000000000) returned 1000000001, expected 1000000000",
        2 / 3,
    )


@pytest.mark.parametrize(("error", "passes"), [("1e-9", True), ("1e-2 * (i == 3000)", False)])
async def test_large_values_are_moved_when_a_tolerance_may_decide(grader, error, passes):
    thirds = problem("def f(n): return [i / 3 for i in range(n)]", base=[(5000,)], plus=[])
    code = f"def f(n): return [i / 3 + {error} for i in range(n)]"
    assert (await grader.grade(thirds, code)).plus is passes
    cases = [((5000,), [i / 3 for i in range(5000)])]
    assert (await grader.check_cases(code, "f", cases)).passed is passes


@pytest.mark.parametrize(("start", "passes"), [(0, True), (1, False)])
async def test_a_large_set_may_come_in_any_order_and_as_an_iterator(grader, start, passes):
    numbers = problem("def f(n): return list(range(n))", [(5000,)], [], rule="same_set")
    code = f"def f(n): return reversed(range({start}, n))"
    assert (await grader.grade(numbers, code)).plus is passes


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("def f(x): return 1 / (x - 2)", r"f\(2\) raised ZeroDivisionError"),
        ("def f(x:", "SyntaxError"),
        ("import os\ndef f(x): os._exit(3)", "with status 3"),
        ("def f(x): return [object()]", "not plain data"),
    ],
)
async def test_a_reference_that_fails_is_the_benchmarks_fault(grader, reference, words):
    with pytest.raises(InputError, match=f"(?s)reference solution of Made/0.*{words}"):
        await grader.grade(problem(reference), DOUBLE.reference)


async def test_cases_of_ones_own(grader):
    cases = [((1,), 2), ((2,), 5)]
    assert await grader.check_cases(DOUBLE.reference, "f", cases) == Verdict(
        False, "wrong_answer", "f(2) returned 4, expected 5", 0.5
    )
    assert (await grader.check_cases(DOUBLE.reference, "f", cases, atol=1)).passed
    with pytest.raises(InputError, match="case 1"):
        await grader.check_cases(DOUBLE.reference, "f", [((object(),), 1)])


async def test_with_no_cases_the_function_must_still_be_there(grader):
    assert (await grader.check_cases(DOUBLE.reference, "f", [])).passed
    assert (await grader.check_cases(DOUBLE.reference, "g", [])).kind == "missing_entry_point"
    assert (await grader.check_cases("import os; os._exit(0)", "f", [])).kind == "crash"


UNITTEST = """import unittest
class Doubling(unittest.TestCase):
    def test_two(self): self.assertEqual(f(2), {})
unittest.main()"""


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("", "passed", ""),
        ("assert f(1) == 2", "passed", ""),
        ("assert f(1) == 2\nassert f(2) == 5", "wrong_answer", "test line 2: assert f(2) == 5"),
        ("f(None)", "runtime_error", "line 2: return 2 * x\n  test line 1: f(None)"),
        (UNITTEST.format(4), "passed", ""),
        (UNITTEST.format(5), "wrong_answer", "test_two failed with AssertionError: 4 != 5"),
    ],
)
async def test_a_script_runs_among_the_programs_names(grader, script, kind, words):
    verdict = await grader.run_script(DOUBLE.reference, script)
    assert verdict.kind == kind
    assert words in verdict.reason


async def test_a_program_cannot_end_a_script_early(grader):
    assert not (await grader.run_script("def f(): raise SystemExit(0)", "assert f()")).passed


@pytest.mark.parametrize(
    "members", ["dict(enumerate(range({}))).values()", "array('i', range({}))"]
)
async def test_a_set_may_come_in_any_container(grader, members):
    numbers = problem("def f(n): return list(range(n))", rule="same_set")
    code = f"from array import array\ndef f(n): return {members}"
    assert (await grader.grade(numbers, code.format("n"))).plus
    assert (await grader.grade(numbers, code.format("n + 1"))).kind == "wrong_answer"


@pytest.mark.parametrize("number", ["Fraction({}, 3)", "Decimal({}) / 3", "complex({} / 3.00001)"])
async def test_a_root_or_a_close_item_need_not_be_a_float(grader, number):
    imports = "from decimal import Decimal\nfrom fractions import Fraction\n"
    root = problem("def f(xs): return 1 / 3", [([-1, 3],)], [], rule="polynomial_root", atol=1e-4)
    row = problem("def f(x): return [1 / 3]", atol=1e-4)
    for task, shape in ((root, "{}"), (row, "[{}]")):
        code = f"{imports}def f(x): return {shape.format(number)}"
        assert (await grader.grade(task, code.format(1))).plus
        assert (await grader.grade(task, code.format(2))).kind == "wrong_answer"


async def test_a_value_that_cannot_be_read_is_not_blamed_for_raising(grader):
    verdict = await grader.check(DOUBLE, "def f(x): return {1: [2]}.items()")
    assert verdict.reason == "f(1) returned <dict_items object>, expected 2"


@pytest.mark.parametrize("argument", [array("i", [1]), [bytearray(b"a")]])
async def test_an_argument_is_never_quietly_turned_into_bytes(grader, argument):
    with pytest.raises(InputError, match="case 1 are not plain data"):
        await grader.check_cases("def f(x): return 1", "f", [((argument,), 1)])


@pytest.mark.slow
async def test_sympys_first_solve_has_no_slow_import_to_make(grader):
    code = "import sys\ndef f(): return 'sympy.physics.units' in sys.modules"
    assert (await grader.check_cases(code, "f", [((), True)])).passed
