"""What can judge only Python is refused for another language when the sweep is checked."""

import pytest

from evalmill.errors import InputError
from tests.support.kinds_text import echo_row, lines
from tests.support.sweep_text import model, sweep_of

SCRIPT = echo_row(0, public=1)
FUNCTION = {
    "name": "HumanEval_0_f",
    "language": "js",
    "prompt": "// One.\nfunction f(){\n",
    "tests": "let candidate = f\nrequire('assert').equal(candidate(), 1);",
    "stop_tokens": ["\nfunction "],
}


def checked(harness, row=FUNCTION):
    benchmark = 'benchmark = [{ name = "own", language = "javascript" }]'
    return sweep_of(
        f"{benchmark}\n{model(more='temperature = 1')}[harness]\n{harness}\n", own=lines(row)
    )


@pytest.mark.parametrize("row", [SCRIPT, FUNCTION])
@pytest.mark.parametrize(
    "harness",
    [
        'validators = ["lint"]',
        'validators = ["compiles", "types"]',
        'validators = [{ name = "tests", code = "assert candidate" }]',
        'validators = [{ name = "vote", validators = ["compiles", "prompt-examples"] }]',
        'repair = { name = "route", kinds = { timeout = "trace" } }',
    ],
)
def test_a_part_for_python_is_refused_however_deep(harness, row):
    with pytest.raises(InputError, match=r"^own.*: The .* is only for Python, not \w+ript\. \w"):
        checked(harness, row)


@pytest.mark.parametrize(
    "harness",
    [
        'validators = ["own-tests"]',
        'candidates = 2\nselect = { name = "chain", selectors = ["judge", "own-tests"] }',
        'candidates = 2\nselect = { name = "agreement", inputs = "own" }',
    ],
)
def test_a_model_writes_tests_only_for_a_script(harness):
    assert checked(harness, SCRIPT).warnings == ()
    with pytest.raises(InputError, match="only for Python"):
        checked(harness)


def test_with_only_hidden_tests_the_compiler_is_suggested():
    for harness in ("", "max_attempts = 1\ncandidates = 2"):
        with pytest.raises(InputError, match=r'only hidden tests.*"compiles"') as refusal:
            checked(harness)
        assert "own-tests" not in str(refusal.value)
    sweep = checked('validators = ["compiles"]\ncandidates = 2')
    assert sweep.warnings == () and sweep.max_completion_tokens


def test_runs_is_said_to_run_nothing():
    (warning,) = checked('validators = ["runs"]').warnings
    assert warning.startswith("runs only builds the program for 1 of the 1 problems")
